package main

import (
	"fmt"
	"slices"
	"strings"
)

// tableHead starts a Markdown table.
func tableHead(titles ...string) {
	tableRow(titles...)
	fmt.Println(strings.Repeat("|---", len(titles)) + "|")
}

func tableRow(cells ...string) { fmt.Printf("| %s |\n", strings.Join(cells, " | ")) }

// cell shows the median, and the range if there is one.
func (s samples) cell(digits int) string {
	if len(s) == 0 {
		return "-"
	}
	least, most := slices.Min(s), slices.Max(s)
	if least == most {
		return fmt.Sprintf("%.*f", digits, least)
	}
	return fmt.Sprintf("%.*f (%.*f-%.*f)", digits, s.median(), digits, least, digits, most)
}
