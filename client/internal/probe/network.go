package probe

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os/exec"
	"runtime"
	"strings"

	"github.com/landlock-lsm/go-landlock/landlock"
	landlocksyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// minLandlockABI is the first version with TCP rules.
const minLandlockABI = 4

// Fallback restricts an agent's network access where there is no network namespace. It has a proxy that refuses every request.
type Fallback struct {
	proxy       *http.Server
	proxyURL    string
	hasLandlock bool
}

// StartFallback starts the refusing proxy. The caller must call Close.
func StartFallback() (*Fallback, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listen on loopback: %w", err)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "ace-mcp probe allows no outside host", http.StatusForbidden)
	})}
	go func() { _ = server.Serve(listener) }()
	version, err := landlocksyscall.LandlockGetABIVersion()
	return &Fallback{proxy: server, proxyURL: "http://" + listener.Addr().String(), hasLandlock: err == nil && version >= minLandlockABI}, nil
}

// Close stops the proxy.
func (f *Fallback) Close() { _ = f.proxy.Close() }

// String lists the restrictions that apply.
func (f *Fallback) String() string {
	const common = "the agent has an empty HOME, a made-up key and a proxy that refuses everything"
	if f.hasLandlock {
		return common + ", and Landlock limits its TCP connections to the ports of that proxy and the scripted model"
	}
	return fmt.Sprintf("%s, but it can connect directly, since the kernel lacks Landlock ABI %d", common, minLandlockABI)
}

// runCommand runs cmd with the restrictions, which exempt the scripted model at modelURL.
// Call it in a goroutine of its own: Landlock restricts that goroutine's thread, which ends with it.
func (f *Fallback) runCommand(cmd *exec.Cmd, modelURL string) error {
	for name, value := range map[string]string{"HTTP_PROXY": f.proxyURL, "HTTPS_PROXY": f.proxyURL, "ALL_PROXY": f.proxyURL, "NO_PROXY": "127.0.0.1"} {
		cmd.Env = append(cmd.Env, name+"="+value, strings.ToLower(name)+"="+value)
	}
	if f.hasLandlock {
		// Each session has its own port, and a restriction is permanent, so the thread is never unlocked.
		runtime.LockOSThread()
		if err := restrictThread(f.proxyURL, modelURL); err != nil {
			return fmt.Errorf("restrict TCP connections with Landlock: %w; run the probe where it can make a network namespace, such as with sudo and --into", err)
		}
	}
	return cmd.Run()
}

// restrictThread lets the calling thread and its children make TCP connections only to the ports of urls.
func restrictThread(urls ...string) error {
	var rules []landlock.Rule
	for _, url := range urls {
		address, err := netip.ParseAddrPort(strings.TrimPrefix(url, "http://"))
		if err != nil {
			return err
		}
		rules = append(rules, landlock.ConnectTCP(address.Port()))
	}
	ruleset, flags, err := landlock.Config{HandledAccessNet: landlocksyscall.AccessNetConnectTCP}.NewRulesetFD(rules...)
	if err != nil {
		return err
	}
	defer unix.Close(ruleset)
	return errors.Join(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), landlocksyscall.LandlockRestrictSelf(ruleset, flags))
}
