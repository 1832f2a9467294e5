package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon/internal/format"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version of Tenon and of its module format",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "tenon", version())
			return err
		},
	}
}

// version starts with what the go command stamps a binary with: a tag, or the time and hash of a commit.
func version() string {
	release := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		release = info.Main.Version
	}
	return fmt.Sprintf("%s, module format %d, %s %s/%s", release, format.Version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
