package forge

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/linuxsec"
)

// settings keep Gitea on loopback, and its pages so short that every list needs several.
const settings = `RUN_USER = %[3]s
WORK_PATH = %[1]s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]d
ROOT_URL = http://127.0.0.1:%[2]d/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[api]
MAX_RESPONSE_ITEMS = 2
[oauth2]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
`

// findGitea takes the one on PATH, or else installs conda-forge's once.
func findGitea() (string, error) {
	if program, err := exec.LookPath("gitea"); err == nil {
		return program, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	top := filepath.Join(cache, "ace-gitea")
	prefix, complete := filepath.Join(top, "prefix"), filepath.Join(top, "complete")
	if err := os.MkdirAll(top, 0o755); err != nil {
		return "", err
	}
	lock, err := linuxsec.Lock(top)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	program := filepath.Join(prefix, "bin", "gitea")
	if _, err := os.Stat(complete); err == nil {
		return program, nil
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		return "", errors.New("neither gitea nor micromamba is on PATH; install one of them")
	}
	if err := os.RemoveAll(prefix); err != nil {
		return "", err
	}
	if output, err := exec.Command("micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", "gitea").CombinedOutput(); err != nil {
		return "", fmt.Errorf("micromamba could not install gitea: %w\n%s", err, output)
	}
	return program, os.WriteFile(complete, nil, 0o644)
}

// giteaHome returns a directory of the account that is to run Gitea, which refuses to be root.
func giteaHome(t *testing.T) (dir string, account *user.User, credential *syscall.Credential) {
	dir, err := os.MkdirTemp("/tmp", "ace-gitea-")
	check(t, err)
	t.Cleanup(func() { check(t, linuxsec.RemoveAll(dir)) })
	if account, err = user.Current(); os.Geteuid() == 0 {
		const nobody = 65534
		check(t, os.Chown(dir, nobody, nobody))
		credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		account, err = user.LookupId(fmt.Sprint(nobody))
	}
	check(t, err)
	return dir, account, credential
}

func startGitea(t *testing.T) *server {
	program, err := findGitea()
	if err != nil && os.Getenv("ACE_TEST_NO_SKIP") == "1" {
		t.Fatalf("ACE_TEST_NO_SKIP=1 forbids skipping the tests against Gitea: %v", err)
	}
	if err != nil {
		t.Skipf("skipping the contract against Gitea, and protected mode's executor: %v", err)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	dir, account, credential := giteaHome(t)
	// That account may not be able to reach the program where it is.
	check(t, exec.Command("install", "-m", "755", program, filepath.Join(dir, "gitea")).Run())
	program = filepath.Join(dir, "gitea")
	file := filepath.Join(dir, "app.ini")
	check(t, os.WriteFile(file, fmt.Appendf(nil, settings, dir, free.Addr().(*net.TCPAddr).Port, account.Username), 0o600))
	if credential != nil {
		check(t, os.Chown(file, int(credential.Uid), int(credential.Gid)))
	}
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(program, append([]string{"--config", file}, args...)...)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "USER=" + account.Username}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: credential, Setpgid: true, Pdeathsig: syscall.SIGKILL}
		return cmd
	}
	run := func(args ...string) []string {
		output, err := command(args...).CombinedOutput()
		if err != nil {
			t.Fatalf("gitea %s: %v\n%s", args[0], err, output)
		}
		return strings.Fields(string(output))
	}
	run("migrate")
	run("admin", "user", "create", "--username", owner, "--random-password", "--email", "zoe@example.invalid", "--must-change-password=false")
	token := run("admin", "user", "generate-access-token", "--username", owner, "--scopes", "all", "--raw")
	gitea := &server{provider: config.Gitea, url: "http://" + free.Addr().String(), api: "/api/v1", token: token[len(token)-1]}

	log, err := os.Create(filepath.Join(dir, "output"))
	check(t, err)
	web := command("web")
	web.Stdout, web.Stderr = log, log
	check(t, errors.Join(free.Close(), web.Start(), log.Close()))
	t.Cleanup(func() {
		_ = syscall.Kill(-web.Process.Pid, syscall.SIGKILL)
		if _ = web.Wait(); t.Failed() {
			output, _ := os.ReadFile(log.Name())
			t.Logf("gitea printed:\n%s", output)
		}
	})
	inbed.WaitUntil(t, "gitea answered", func() bool {
		response, err := http.Get(gitea.url + "/api/healthz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return gitea
}
