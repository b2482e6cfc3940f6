package slot

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"strconv"

	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// getPiecesDirectory returns a path below .git, where no test runner looks and no commit has a file.
func getPiecesDirectory(checkoutPath string) string {
	return filepath.Join(checkoutPath, ".git", "ace-pieces")
}

// addCheckFiles gives the checkout of a review's command the task's pieces and the held-out files.
func (h *host) addCheckFiles(checkout protocol.Checkout) error {
	if !checkout.Check.Target.IsCommand() {
		return nil
	}
	piecesDirectory := getPiecesDirectory(checkout.Plan.Checkout)
	if err := os.Mkdir(piecesDirectory, 0o777); err != nil {
		return err
	}
	if err := h.fetchArchive(protocol.CheckFilesRequest{}, piecesDirectory); err != nil {
		return fmt.Errorf("write the pieces: %w", err)
	}
	if checkout.HasReviewFiles {
		if err := h.fetchArchive(protocol.CheckFilesRequest{HeldOut: true}, checkout.Plan.Checkout); err != nil {
			return fmt.Errorf("write the held-out files: %w", err)
		}
	}
	return filepath.WalkDir(piecesDirectory, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return os.Chmod(name, 0o555)
	})
}

func (h *host) fetchArchive(request protocol.CheckFilesRequest, directory string) error {
	archive, err := linuxsec.UnnamedFile(directory)
	if err != nil {
		return err
	}
	defer archive.Close()
	if err := h.attempt.FetchCheckFiles(h.stopping, request, archive); err != nil {
		return err
	}
	return extractFiles(bufio.NewReader(io.NewSectionReader(archive, 0, math.MaxInt64)), directory)
}

// extractFiles writes the regular files of a tar archive below directory. Each replaces whatever is in its way, so a
// candidate's link or file at one of those paths can neither hide nor redirect it.
func extractFiles(archive io.Reader, directory string) error {
	root, err := os.OpenRoot(directory)
	if err != nil {
		return err
	}
	defer root.Close()
	for entries := tar.NewReader(archive); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg || !filepath.IsLocal(header.Name) || path.Clean(header.Name) != header.Name || header.Name == "." {
			return fmt.Errorf("the archive's entry %.200q is not a regular file with a relative path", header.Name)
		}
		if err := errors.Join(makeParentDirectories(root, header.Name), root.RemoveAll(header.Name)); err != nil {
			return err
		}
		file, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, header.FileInfo().Mode().Perm())
		if err != nil {
			return err
		}
		_, err = io.Copy(file, entries)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
}

// makeParentDirectories makes each ancestor of name a directory, and replaces one that is a file or a link.
func makeParentDirectories(root *os.Root, name string) error {
	for i := range len(name) {
		if name[i] != '/' {
			continue
		}
		if info, err := root.Lstat(name[:i]); err == nil && info.IsDir() {
			continue
		}
		if err := errors.Join(root.RemoveAll(name[:i]), root.Mkdir(name[:i], 0o777)); err != nil {
			return err
		}
	}
	return nil
}

// setCheckVariables makes env say what the authority, and not the launcher, has said of the scope.
// checkoutPath is the checkout as the command sees it.
func setCheckVariables(env map[string]string, checkout protocol.Checkout, checkoutPath string) {
	for _, name := range []string{protocol.EnvPiecesDirectory, protocol.EnvCheckNumber, protocol.EnvReviewAgent} {
		delete(env, name)
	}
	if checkout.Check.Target.IsCommand() {
		env[protocol.EnvPiecesDirectory] = getPiecesDirectory(checkoutPath)
	}
	if checkout.Check.Number > 0 {
		env[protocol.EnvCheckNumber] = strconv.Itoa(checkout.Check.Number)
	}
	if checkout.Check.Target == protocol.ByAgent {
		env[protocol.EnvReviewAgent] = "1"
	}
}
