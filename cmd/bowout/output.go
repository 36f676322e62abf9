package main

import (
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"bowout/agent/ops/view"
)

// format is the value of -o.
type format string

func addOutput(cmd *cobra.Command) *format {
	output := format("text")
	cmd.Flags().VarP(&output, "output", "o", "text or json")
	return &output
}

func (f *format) json() bool     { return *f == "json" }
func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "format" }

func (f *format) Set(value string) error {
	if value != "text" && value != "json" {
		return errors.New("use text or json")
	}
	*f = format(value)
	return nil
}

// show prints a command's result in the form that -o asks for.
func show[T any](cmd *cobra.Command, output *format, result T, draw func(*view.Page, T)) error {
	out := cmd.OutOrStdout()
	if output.json() {
		return view.JSON(out, result)
	}
	page := view.Page{Color: terminalWidth(out) != nil && os.Getenv("NO_COLOR") == ""}
	draw(&page, result)
	_, err := page.WriteTo(out)
	return err
}

// terminalWidth returns nil unless out is a terminal that can be redrawn.
func terminalWidth(out io.Writer) func() int {
	file, ok := out.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return func() int {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			return width
		}
		return 80
	}
}

// progress is where lines for people go, which with -o json is standard error.
func (f *format) progress(cmd *cobra.Command) io.Writer {
	if f.json() {
		return cmd.ErrOrStderr()
	}
	return cmd.OutOrStdout()
}
