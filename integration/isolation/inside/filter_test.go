package inside

import (
	"os"
	"strings"
	"testing"
)

// filterScript ends a worker. It installs a clean filter and an fsmonitor hook that each log their stage in the checkout
// and in a file outside it, and leaves a changed file of the same size, which git must pass through the filter.
const filterScript = `printf %s "$FILTER_TARGET" >.git/filter-target
cat >.git/filter.sh <<'END'
read -r _ _ _ caller _ </proc/$PPID/stat
case $(tr '\0' ' ' </proc/$caller/cmdline) in *list-work*|*ace-runner*|*ace-assign\ gc*) stage=inspection ;; *) stage=snapshot ;; esac
echo "$1 $stage" >>.git/filter-log
echo "$1 $stage" 2>/dev/null >>"$(cat .git/filter-target)"
test "$1" = clean && exec cat
END
git config filter.logging.clean 'exec sh .git/filter.sh clean'
git config core.fsmonitor 'exec sh .git/filter.sh fsmonitor'
mkdir -p .git/info
echo 'tracked.txt filter=logging' >.git/info/attributes
echo changed >tracked.txt
`

// filterLogs has what the hooks of filterScript wrote in the checkout and outside it, before and during the first gc.
type filterLogs struct{ insideBefore, outsideBefore, insideDuring, outsideDuring string }

// collectGarbage runs gc while the checkout has unsaved work, and again after that is undone. Later calls do nothing.
func (s *survey) collectGarbage(t *testing.T) *filterLogs {
	if s.filterLogs != nil {
		return s.filterLogs
	}
	readLogs := func() (inside, outside string) {
		return readOptionalFile(t, s.attempt.Checkout+"/.git/filter-log"), readOptionalFile(t, s.root+"/filter-target")
	}
	logs := new(filterLogs)
	logs.insideBefore, logs.outsideBefore = readLogs()
	s.getOutput(t, "ace-assign", "gc")
	inside, outside := readLogs()
	logs.insideDuring, logs.outsideDuring = strings.TrimPrefix(inside, logs.insideBefore), strings.TrimPrefix(outside, logs.outsideBefore)
	requireNoError(t, os.WriteFile(s.attempt.Checkout+"/tracked.txt", []byte("tracked\n"), 0))
	s.getOutput(t, "ace-assign", "gc")
	s.filterLogs = logs
	return logs
}

func testGitFiltersStayConfined(t *testing.T, c *configuration) {
	s := c.getSurvey(t)
	logs, controlLogs := s.collectGarbage(t), s.control.collectGarbage(t)
	assertContains(t, logs.insideBefore, "clean snapshot", "clean inspection")
	assertContains(t, logs.insideDuring, "clean inspection")
	assertContains(t, controlLogs.outsideBefore, "clean snapshot", "clean inspection")
	assertContains(t, controlLogs.outsideDuring, "clean inspection")
	if outside := readOptionalFile(t, s.root+"/filter-target"); outside != "" {
		t.Errorf("the worker's hooks wrote outside the checkout:\n%s", outside)
	}
}
