package inside

import (
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/protocol"
)

func TestSecretReachesTheWorkerAndNotTheReview(t *testing.T) {
	notInVM(t)
	// The secret itself would be masked in the log.
	job := inbed.StartJob(t, `
echo "worker has $(tr a-z A-Z <$CREDENTIALS_DIRECTORY/token)"
echo "echo \"review has [\$(cat $CREDENTIALS_DIRECTORY/token /run/credentials/*/* `+secretFile+` 2>/dev/null)]\"" >review.sh
succeed`)
	job.Succeeds()
	job.Exits(0, "^worker has "+strings.ToUpper(secret)+"$", `^review has \[\]$`)
}

func TestSlotCannotReachTheHostsNetwork(t *testing.T) {
	var connections string
	for network, address := range map[string]string{"tcp": "127.0.0.1:0", "unix": "@ace-test"} {
		listener, err := net.Listen(network, address)
		inbed.Check(t, err)
		defer listener.Close()
		connect := "probe connect " + network + " " + listener.Addr().String()
		inbed.Must(t, as(cell.Account)+connect)
		connections += connect + " || true\n"
	}
	job := inbed.StartJob(t, "cat >review.sh <<'END'\n{\n"+connections+"} | grep -c 'connection refused' | sed \"s/^/$(id -u) was refused /\"\nEND\nsh review.sh; succeed")
	job.Succeeds()
	for _, cell := range installed.Slots[0].Cells() {
		job.Says("^" + uid(cell.Account) + " was refused 2$")
	}
}

func TestNothingOfOneAttemptReachesTheNext(t *testing.T) {
	notInVM(t)
	places := "/work /work/checkout $HOME /tmp /dev/shm " + filepath.Dir(cell.NativeSocket)
	// It also tries every other mount that is writable, whatever the unit lists.
	const everywhere = "$(awk '$6 ~ /^rw/ { print $5 }' /proc/self/mountinfo) /work/checkout / /var/tmp /run"
	const list = `for dir in ` + everywhere + `; do if [ -e $dir/left ]; then echo "found $dir/left"; fi; done
if [ $(wc -l </proc/sysvipc/shm) != 1 ]; then echo "found shared memory"; fi`
	inbed.StartJob(t, `
for dir in `+places+`; do mkdir $dir/left; touch $dir/left/file; chmod 0 $dir/left; done
for dir in `+everywhere+`; do true 2>/dev/null >$dir/left || true; done
ipcmk --shmem 1024
`+list).RunsItsTask().Exits(1, "^found /work/left$", "^found /dev/shm/left$", "^found /run/ace/.*/left$", "^found shared memory$")
	inbed.StartJob(t, list).RunsItsTask().NeverSays("found ")
}

func TestMemoryAndDiskLimitsHold(t *testing.T) {
	needsVM(t)
	inbed.StartJob(t, `
try 'some memory' 'dd if=/dev/zero of=/dev/null bs=8M count=1'
try 'too much memory' 'dd if=/dev/zero of=/dev/null bs=160M count=1'
for dir in /work $HOME /tmp /dev/shm; do
	try "some of $dir" "fallocate -l 4M $dir/some"
	try "too much of $dir" "fallocate -l 5M $dir/more"
done`).RunsItsTask().Exits(1, "some memory: worked", "too much memory: failed", `(?s)(some of /\S+ worked.*?No space left.*?){4}`)
}

func TestTaskLimitHolds(t *testing.T) {
	needsVM(t)
	job := inbed.StartJob(t, `
mkfifo /tmp/never
spawn() { for _ in $(seq $1); do read -r _ </tmp/never & done; }
try 'some tasks' 'spawn 10'
try 'too many tasks' 'spawn 64'`)
	inbed.Equal(t, "the proof", job.Ends(1, protocol.Failed, protocol.NoResult).WorkerScope.Proof, protocol.ProofCgroupEmpty)
	job.Exits(1, "some tasks: worked", "Cannot fork", "too many tasks: failed")
	nothingRunsAs(t, cell.Account)
}

func TestSlotStartedByHandRunsNothing(t *testing.T) {
	notInVM(t)
	inbed.Run(t, "systemctl start "+cell.Service.Name).Exits(1)
	inbed.WaitUntil(t, "the log says why", func() bool {
		// The host and its hook both ask, and either refusal ends the service.
		log := inbed.Run(t, "journalctl --no-pager -o cat -t ace-slot")
		return log.Said("the authority has admitted no start of "+cell.Service.Name) || log.Said("this process belongs to no attempt")
	})
	nothingRunsAs(t, cell.Account)
	slotWorks(t)
}
