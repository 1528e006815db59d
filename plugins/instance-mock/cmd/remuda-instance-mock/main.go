// Command remuda-instance-mock is the plugin for a simulated cloud and, given arguments, the hand that
// injects faults into it.
package main

import (
	"fmt"
	"os"

	mock "github.com/remuda/remuda/plugins/instance-mock"
	"github.com/remuda/remuda/sdk/instance"
)

func main() {
	// The SDK answers --version and --debug alike for every plugin.
	if len(os.Args) == 1 || os.Args[1] == "--version" || os.Args[1] == "--debug" {
		instance.Serve(mock.New)
		return
	}
	if err := mock.Hand(os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "remuda-instance-mock:", err)
		os.Exit(1)
	}
}
