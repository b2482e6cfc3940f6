package inside

import (
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/protocol"
)

// nowhere requires that no file of the state has text, as it is or in a git object.
func nowhere(t *testing.T, text string) {
	t.Helper()
	inbed.Must(t, inbed.Assign+"authority status")
	inbed.Equal(t, "what has "+text, inbed.Must(t, `set +e; grep -rlF `+text+` /var/lib/ace
		for repository in $(find /var/lib/ace -name '*.git'); do
			git -c safe.directory='*' -C $repository cat-file --batch-all-objects --batch | grep -qF `+text+` && echo $repository
		done; true`), "")
}

func TestASlotsSecretIsMaskedOrRefusedBeforeItIsStored(t *testing.T) {
	// The key is rotated under a running daemon, and that daemon is replaced under the running worker.
	const rotated = "rotated-model-key-90ab"
	inbed.Undo(t, "echo "+secret+" >/etc/model-key")
	inbed.Must(t, inbed.Assign+"authority status; echo "+rotated+" >/etc/model-key")
	job := inbed.StartJob(t, `key=$(cat $CREDENTIALS_DIRECTORY/api-key)
		printf 'the key is %.9s' "$key"; ace-assign note harmless >/dev/null; echo "${key#?????????}."
		pause
		try note 'ace-assign note "it is $key"'
		{ head -c 3000000 /dev/zero; echo "$key"; } >/tmp/large
		try artifact 'ace-assign submit --verdict failed --artifact /tmp/large'
		echo "$key" >config; git add config; git commit -qm Configure; git rm -q config; git commit -qm Tidy
		try history 'ace-assign submit-candidate'
		echo "KEY=$key" >.env; echo useful >work`).Paused()
	inbed.Must(t, "systemctl restart ace-web-authority.service")
	job.Resume().Ends(1, protocol.Failed, protocol.NoResult)
	inbed.Run(t, inbed.Assign+"logs "+job.Attempt()).Exits(0, `the key is \*{22}\.`)
	job.Exits(1, "note: failed", "artifact: failed", "history: failed", "contains one of the slot's secrets").NeverSays(rotated)
	// The rest of the work is saved without it.
	inbed.Run(t, inbed.Assign+"diff --snapshot "+job.Attempt()).Exits(0, `^\+useful`).NeverSays(".env")
	nowhere(t, rotated)
}

func TestAnyOtherLeakIsRedactedAndTheRecordStillVerifies(t *testing.T) {
	const leak = "customer-4417"
	job := inbed.StartJob(t, `name=customer-$((4400 + 17)); echo $name | tee leaked; ace-assign note $name; succeed`)
	job.Succeeds()
	redact := inbed.Assign + "evidence redact --all --reason 'it named a customer' --attempt " + job.Attempt()
	inbed.Run(t, member+redact).Exits(5, "redact_evidence is for the role supervisor")
	inbed.Must(t, redact)
	nowhere(t, leak)
	inbed.Run(t, inbed.Assign+"journal verify").Exits(0, "redacted: [1-9]")
	inbed.StartJob(t, "succeed").Succeeds()
}

func TestAnAuditorAsksWhoRanWhat(t *testing.T) {
	ownClone(t)
	since := inbed.Must(t, "date +%Y-%m-%dT%H:%M:%S.%N%:z")
	byMember := inbed.StartJobWith(t, member+inbed.Assign+"run", "true").RunsItsTask().Attempt()
	person := inbed.Must(t, "id -nu $(grep -vx 4294967295 /proc/self/loginuid || echo alice)")
	ask := func(flags string) []protocol.Summary {
		return inbed.Decode[struct{ Attempts []protocol.Summary }](t, inbed.Must(t, inbed.Assign+"status --json "+flags)).Attempts
	}
	if found := ask("--by " + person + " --since " + since); len(found) != 1 || string(found[0].AttemptID) != byMember || found[0].StartedBy.Name != person {
		t.Errorf("%s started %s, and the answer is %+v", person, byMember, found)
	}
	inbed.Equal(t, "how many mallory started", len(ask("--by mallory")), 0)
}
