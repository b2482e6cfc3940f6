package prepare

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/ace-authority/ace/client/internal/input"
	"github.com/ace-authority/ace/client/internal/repopath"
	"github.com/ace-authority/ace/protocol"
)

// maxSplitFileBytes bounds a file that is read in order to be split.
const maxSplitFileBytes = protocol.MaxPreparedBundleBytes

// collector reads the task and the context files of one Input.
type collector struct {
	checkSecret func(absolutePath string, content []byte) string
	// top is the repository's working tree, or "".
	top                  string
	host                 *protocol.Conformance
	splitNamedFiles      bool
	exclude, allowSecret *repopath.Filter
	omissions            *omissionCache

	taskContent []byte
	files       []File
	adjustments []Adjustment
	// faults and secrets each have one line for every file that is refused.
	faults, secrets []string
	// added has the absolute paths of the files read, so that a file named twice is one piece.
	added map[string]bool
}

// source is a file to read, and the path by which the worker will know it.
type source struct {
	absolutePath, piecePath string
}

func collectFiles(ctx context.Context, in Input, omissions *omissionCache) (c *collector, err error) {
	location := in.Location
	if location == nil {
		location = new(repopath.GetLocation(ctx))
	}
	c = &collector{top: location.Top, host: in.Host, splitNamedFiles: in.Split, checkSecret: in.CheckSecret, omissions: omissions, added: map[string]bool{}}
	if c.exclude, err = location.NewFilter("--exclude", in.Exclude); err != nil {
		return nil, err
	}
	if c.allowSecret, err = location.NewFilter("--allow-secret", in.AllowSecret); err != nil {
		return nil, err
	}
	if err := c.addTask(in.Task, in.TaskContent); err != nil {
		return nil, err
	}
	for _, name := range in.Context {
		if err := c.addContext(ctx, name); err != nil {
			return nil, err
		}
	}
	if len(c.secrets) > 0 {
		return nil, protocol.Invalid("%d of the files look like secrets, which the journal would keep", len(c.secrets)).
			WithDetails(slices.Concat(c.secrets, c.faults)).
			WithNext("omit a file of a directory with --exclude GLOB, or give --allow-secret GLOB if the worker is meant to receive it")
	}
	// A file that one argument omitted may have been named by another.
	c.adjustments = slices.DeleteFunc(c.adjustments, func(a Adjustment) bool { return a.Omitted && c.added[a.absolutePath] })
	return c, nil
}

// locate resolves the directory of name. The piece's path is the path in the repository, or else the last element.
func (c *collector) locate(name string) source {
	absolutePath, err := input.Locate(name)
	if err != nil {
		absolutePath = name // Reading it reports the error.
	}
	if relative, inside := Within(c.top, absolutePath); inside {
		return source{absolutePath, relative}
	}
	return source{absolutePath, filepath.Base(absolutePath)}
}

// Within returns path relative to dir, if it is dir or lies below it.
func Within(dir, path string) (relative string, inside bool) {
	relative, err := filepath.Rel(dir, path)
	return relative, dir != "" && err == nil && filepath.IsLocal(relative)
}

func (c *collector) addTask(name string, content []byte) error {
	task := c.locate(name)
	if name == "-" {
		task = source{name, "task.md"}
	} else if info, err := os.Stat(name); err != nil {
		return input.Unreadable("task", name, err)
	} else if info.IsDir() {
		return protocol.Invalid("the task %s is a directory", name).WithNext("name one file, and give directories with --context")
	}
	c.addNamedFile(task, content)
	for _, part := range c.files {
		c.taskContent = append(c.taskContent, part.Content...)
	}
	if len(c.files) > 0 && len(bytes.Trim(c.taskContent, " \t\r\n\ufeff")) == 0 {
		return protocol.Invalid("the task %s is empty", name).WithNext("write in it what the worker is to do")
	}
	return nil
}

func (c *collector) addContext(ctx context.Context, name string) error {
	named := c.locate(name)
	info, err := os.Stat(named.absolutePath)
	if err != nil {
		return input.Unreadable("context", name, err)
	}
	if !info.IsDir() {
		c.addNamedFile(named, nil)
		return nil
	}
	if named.absolutePath, err = filepath.EvalSymlinks(named.absolutePath); err != nil {
		return input.Unreadable("context", name, err)
	}
	return c.addDirectory(ctx, named)
}

// addNamedFile adds a file that an argument names. It is never converted or omitted. It is read if content is nil.
func (c *collector) addNamedFile(file source, content []byte) {
	if c.added[file.absolutePath] {
		return
	}
	c.added[file.absolutePath] = true
	maxBytes := protocol.MaxPieceEnvelopeBytes
	if c.splitNamedFiles {
		maxBytes = maxSplitFileBytes
	}
	var err error
	if content == nil {
		content, err = input.Head(file.absolutePath, int64(maxBytes))
	}
	switch {
	case err != nil:
		c.addFault(file, input.Cause(err))
	case !utf8.ValidString(file.piecePath):
		c.faults = append(c.faults, fmt.Sprintf("%q: its name is not UTF-8", file.piecePath))
	case c.refuseSecret(file, content):
	case len(content) > maxBytes:
		size := int64(len(content))
		if info, err := os.Stat(file.absolutePath); err == nil {
			size = max(size, info.Size())
		}
		c.addFault(file, fmt.Sprintf("%d bytes, over the limit of %d", size, maxBytes))
	case c.splitNamedFiles && utf8.Valid(content):
		c.addText(file, content)
	default:
		c.files = append(c.files, File{file.piecePath, content})
	}
}

// addText adds UTF-8 content as one piece, or as several if it is too large.
func (c *collector) addText(file source, content []byte) {
	whole := File{file.piecePath, content}
	if fitsWithID(contextPieceID, whole, c.host) {
		c.files = append(c.files, whole)
		return
	}
	c.files = append(c.files, splitFile(whole, c.host)...)
	c.adjust(file, ReasonSplit)
}

func (c *collector) addFault(file source, cause any) {
	c.faults = append(c.faults, fmt.Sprintf("%s: %v", file.piecePath, cause))
}
