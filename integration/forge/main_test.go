package forge

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/integration/bed"
	"github.com/ace-authority/ace/integration/forge/internal/hub"
	"github.com/ace-authority/ace/integration/internal/bedsuite"
	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/integration/internal/transcript"
)

func TestMain(m *testing.M) {
	sandbox.Tags = "crashpoints"
	sandbox.Main(m)
}

func TestTranscripts(t *testing.T) {
	t.Parallel()
	transcript.Run(t, "testdata")
}

func TestGitHub(t *testing.T) {
	t.Parallel()
	const token = "made-up-github-token-41d7"
	listening := httptest.NewServer(hub.New(t.TempDir(), owner, token))
	t.Cleanup(listening.Close)
	github := &server{provider: config.GitHub, url: listening.URL, api: "/api/v3", token: token}
	// These do not depend on the provider, so the quicker one will do.
	runAll(t, github, map[string]func(*project){
		"a step that another overtook is not taken":           overtakenStepIsRefused,
		"another head or base is not the effect":              otherEndsAreNotTheEffect,
		"a token that the forge quotes goes no further":       quotedTokenIsMasked,
		"a flag that would go unheeded sends nothing":         unheededFlagsAreRefused,
		"a later attempt needs its grant before it does work": laterAttemptNeedsUpdate,
		"a fine-grained token learns checks from refusals":    testFineGrainedTokenLearnsChecksFromRefusals,
		"a failed fetch leaves no unresolved request":         testFailedFetchLeavesNoUnresolvedRequest,
		"queue: a conflict is not merged":                     conflictingBase.testIsNotMerged,
		"queue: a failure on the new base is not merged":      failingBase.testIsNotMerged,
		"queue: a transient refusal is repeated":              testTransientRefusalIsRepeated,
		"queue: delivery continues after a refused merge":     testDeliveryContinuesAfterRefusedMerge,
		"queue: an uncertain merge is not repeated":           testUncertainMergeIsNotRepeated,
		"queue: a merge outside it is recorded":               testMergeOutsideTheQueueIsRecorded,
		"queue: a terminated task is not merged":              testTerminatedTaskIsNotMerged,
		"queue: a policy without a forge merges locally":      testPolicyWithoutForgeMergesLocally,
	})
	for _, point := range listMovedBasePoints() {
		runAll(t, github, map[string]func(*project){"queue: a moved base is merged once after " + point: func(p *project) { testMovedBaseIsMergedThroughCrash(p, point) }})
	}
	for _, point := range listDeliveryPoints() {
		runAll(t, github, map[string]func(*project){"no effect is repeated after " + point: func(p *project) { deliverThroughCrash(p, point) }})
	}
	contract(t, github)
}

func TestGitea(t *testing.T) {
	t.Parallel()
	gitea := startGitea(t)
	t.Run("protected", func(t *testing.T) {
		t.Parallel()
		gitea.call(t, http.MethodPost, "/user/repos", fields{"name": "web", "private": true}, nil)
		// A bed has a network of its own, so it reaches the one Gitea through a socket in its directory.
		bedsuite.Suite{Inside: "./integration/forge/inside", Kinds: []bed.Kind{bed.Namespaces}, Prepare: func(dir string) {
			target, _ := url.Parse(gitea.url)
			listener, err := net.Listen("unix", filepath.Join(dir, "forge"))
			check(t, err)
			check(t, os.WriteFile(filepath.Join(dir, "token"), []byte(gitea.token+"\n"), 0o600))
			relay := &http.Server{Handler: httputil.NewSingleHostReverseProxy(target)}
			go func() { _ = relay.Serve(listener) }()
			t.Cleanup(func() { _ = relay.Close() })
		}}.Run(t)
	})
	t.Run("a queued task is squashed", func(t *testing.T) {
		t.Parallel()
		queuedTaskIsSquashed(newProject(t, gitea))
	})
	contract(t, gitea)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
