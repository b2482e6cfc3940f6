package runspec

import (
	"bytes"
	"context"
	"fmt"

	"github.com/ace-authority/ace/client/internal/input"
	"github.com/ace-authority/ace/protocol"
)

// taskFile is a task that has been read. It is read only once, because it may be a pipe.
type taskFile struct {
	name    string
	content []byte
	// options are those of its front matter.
	options layer
}

// readTaskFiles reads the named files, and warns once about each key of front matter that any of them has in vain.
func (r *Resolver) readTaskFiles(ctx context.Context, names []string) (files []taskFile, err error) {
	var ignored []ignoredKey
	fileCounts := map[string]int{}
	for _, name := range names {
		content, err := readTaskFile(name)
		var parsed *frontMatter
		if err == nil {
			parsed, err = parseFrontMatter(describeTaskFile(name), content, r.getLocation(ctx).Top)
		}
		if err != nil {
			r.reportRefusedTask(name, len(names))
			return nil, err
		}
		files = append(files, taskFile{name, content, parsed.options})
		for _, key := range parsed.ignored {
			if fileCounts[key.name]++; fileCounts[key.name] == 1 {
				ignored = append(ignored, key)
			}
		}
	}
	for _, key := range ignored {
		position := key.String()
		if count := fileCounts[key.name]; count > 1 {
			position += fmt.Sprintf(", and %d more", count-1)
		}
		r.report("warning: %s: the front matter's key %.80q %s", position, key.name, key.reason)
	}
	return files, nil
}

// reportRefusedTask names the task that an error is about, if there are several.
func (r *Resolver) reportRefusedTask(name string, taskCount int) {
	if taskCount > 1 {
		r.report("nothing is queued, because of the task %s", name)
	}
}

func describeTaskFile(name string) string {
	if name == "-" {
		return "standard input"
	}
	return name
}

// readTaskFile returns enough of a file for package prepare to deliver it, or to refuse its size.
func readTaskFile(name string) ([]byte, error) {
	if name != "-" && isDirectory(name) {
		return nil, protocol.Invalid("the task %s is a directory", name).WithNext("add --detach to run, which then queues each file in it; or name one file, and give directories with --context")
	}
	content, err := input.Head(name, protocol.MaxPreparedBundleBytes)
	if err != nil {
		return nil, input.Unreadable("task", name, err)
	}
	if bytes.HasPrefix(content, []byte("\xff\xfe")) || bytes.HasPrefix(content, []byte("\xfe\xff")) {
		return nil, protocol.Invalid("the task %s is UTF-16", name).WithNext("save it as UTF-8, or convert it with iconv -f UTF-16 -t UTF-8")
	}
	return content, nil
}
