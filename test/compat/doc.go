// Package compat checks that the present code keeps what earlier releases
// promised: the formats that they stored.
package compat
