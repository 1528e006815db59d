// Command remuda-elector-postgres is the elector plugin for PostgreSQL. A core starts it.
package main

import (
	postgres "github.com/remuda/remuda/plugins/elector-postgres"
	"github.com/remuda/remuda/sdk/elector"
)

func main() { elector.Serve(postgres.New) }
