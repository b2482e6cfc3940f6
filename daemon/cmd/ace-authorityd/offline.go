package main

import (
	"context"
	"flag"
	"io"
	"os"

	"github.com/go-json-experiment/json"

	"github.com/ace-authority/ace/daemon"
	"github.com/ace-authority/ace/protocol"
)

// offline runs one of the jobs that need the authority's account and no daemon, and prints its result as JSON.
// A backup's two packs are descriptors 3 and 4, which the caller has opened with rights of its own.
func offline(job string, args []string) error {
	var repositories daemon.Repositories
	var mirror daemon.Mirror
	flags := flag.NewFlagSet("ace-authorityd "+job, flag.ExitOnError)
	flags.StringVar(&repositories.Journal, "journal", "", "the journal's `directory`")
	flags.StringVar(&repositories.Store, "store", "", "the `directory` of the candidates")
	against := flags.String("against", "", "a `commit` that the history must hold")
	flags.StringVar(&mirror.Remote, "remote", "", "the mirror's `address`")
	flags.StringVar(&mirror.Project, "project", "", "the `name` that starts the mirror's branch")
	flags.StringVar(&mirror.Credential, "credential", "", "the `file` that opens the mirror")
	flags.StringVar(&mirror.PositionPath, "mark", "", "the `file` that says how far the mirror has come")
	flags.BoolVar(&mirror.Payloads, "payloads", false, "mirror the payloads too")
	_ = flags.Parse(args)

	ctx := context.Background()
	var result any
	var err error
	switch job {
	case "verify":
		result, err = daemon.Verify(repositories.Journal, *against)
	case "backup":
		result, err = repositories.Backup(ctx, os.NewFile(3, "journal.pack"), os.NewFile(4, "candidates.pack"))
	case "restore":
		var backup protocol.Backup
		manifest, _ := io.ReadAll(os.Stdin)
		if err = protocol.DecodeJSON("backup's manifest", manifest, &backup); err == nil {
			result, err = repositories.Restore(ctx, backup, os.NewFile(3, "journal.pack"), os.NewFile(4, "candidates.pack"), *against)
		}
	case "mirror":
		mirror.Journal = repositories.Journal
		return mirror.Push(ctx)
	}
	if err != nil {
		return err
	}
	return json.MarshalWrite(os.Stdout, result, json.Deterministic(true))
}
