// Package compat checks that the present code keeps what earlier releases
// promised: their exported Go names, and the formats that they stored.
package compat
