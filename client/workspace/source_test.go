package workspace_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/workspace"
	"github.com/ace-authority/ace/protocol"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWorkspaceIgnoresProcessDirectoryAndEnvironment(t *testing.T) {
	const taskSecret, processSecret = "task-7f3Kq9ZxL2mW8vB4", "process-5hT1nR6cY0pD3sJ8"
	root := t.TempDir()
	env := []string{"PATH=" + root + "/bin:" + os.Getenv("PATH"), "HOME=" + root + "/task", "GIT_CONFIG_NOSYSTEM=1", "API_TOKEN=" + taskSecret}
	setup := exec.Command("sh", "-ec", `
		for name in task process; do
			mkdir -p $name/.config/git; echo $name.log >$name/.config/git/ignore
			printf '[user]\nname = %s\nemail = a@example.invalid\n' $name >$name/.gitconfig
			git init -q $name/repo
		done
		mkdir bin; printf '#!/bin/sh\ntouch "$HOME/lfs-ran"\n' >bin/git-lfs; chmod +x bin/git-lfs
		git init -q lib; git -C lib commit -q --allow-empty -m Lib
		cd task/repo; mkdir -p docs .git/lfs/objects; echo task.log >.worktreeinclude; echo included >task.log
		git -c protocol.file.allow=always submodule -q add ../../lib lib
		git add -A; git commit -qm Start; git tag -am Release v1
		git clone -q --no-tags . ../../checkout; rm ../../checkout/.git/packed-refs`)
	setup.Dir, setup.Env = root, env
	if output, err := setup.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	t.Chdir(root + "/process/repo")
	for name, value := range map[string]string{
		"HOME": root + "/process", "XDG_CONFIG_HOME": root + "/process/.config", "GIT_DIR": root + "/process/repo/.git",
		"PATH": root + "/absent", "TMPDIR": root + "/absent", "API_TOKEN": processSecret,
	} {
		t.Setenv(name, value)
	}

	ctx, repo, checkout := t.Context(), git.Git{Dir: root + "/task/repo/docs", Env: env}, root+"/checkout"
	base, err := repo.Commit(ctx, "HEAD")
	requireNoError(t, err)
	source, err := workspace.OpenSource(ctx, repo)
	requireNoError(t, err)
	if exclude := string(source.GetSettings(protocol.Local).Exclude); source.Identity.Name != "task" || exclude != "task.log\n" {
		t.Errorf("the source has user.name %q and the ignore rules %q, expected those of the task's HOME", source.Identity.Name, exclude)
	}
	_, err = source.FindIncluded(ctx)
	requireNoError(t, err)
	secrets, err := source.FindSecrets()
	if err != nil || !slices.ContainsFunc(secrets, func(secret protocol.Secret) bool { return string(secret.Value) == taskSecret }) {
		t.Errorf("FindSecrets returned %q, %v, expected the task's API_TOKEN", secrets, err)
	}
	checker, err := workspace.NewSecretChecker(ctx, repo, base)
	requireNoError(t, err)
	if checker.CheckFile(ctx, "/file", []byte(taskSecret)) == "" || checker.CheckFile(ctx, "/file", []byte(processSecret)) != "" {
		t.Error("expected CheckFile to refuse only the task's API_TOKEN")
	}

	tags, err := workspace.ListTags(ctx, repo, base, 0)
	requireNoError(t, err)
	requireNoError(t, workspace.WriteTags(ctx, checkout, env, tags))
	if names, err := repo.In(checkout).Text(ctx, "tag"); names != "v1" {
		t.Errorf("git tag returned %q, %v, expected v1", names, err)
	}
	requireNoError(t, source.Populate(ctx, checkout, base, func(note string) { t.Errorf("unexpected note: %s", note) }))
	for _, name := range []string{"checkout/task.log", "checkout/lib/.git", "task/lfs-ran"} {
		_, err := os.Stat(filepath.Join(root, name))
		requireNoError(t, err)
	}

	options := workspace.Options{Start: base, Env: env}
	requireNoError(t, workspace.RecordBaseline(ctx, checkout, options))
	requireNoError(t, os.WriteFile(checkout+"/new", nil, 0o600))
	inventory, err := workspace.Inspect(ctx, checkout, options)
	requireNoError(t, err)
	items, err := workspace.DropCommitted(ctx, checkout, env, inventory.Items, base)
	if err != nil || len(items) != 1 || !strings.HasSuffix(items[0].String(), `"new"`) {
		t.Errorf("found %q, %v, expected only the file new", items, err)
	}
}
