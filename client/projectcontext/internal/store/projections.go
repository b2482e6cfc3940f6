package store

import (
	"bytes"
	"strings"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
)

const (
	regionStart = "<!-- project-context:ai-entry:start -->"
	regionEnd   = "<!-- project-context:ai-entry:end -->"
	editedCode  = "-ownership-conflict"
)

// EditedByHand reports whether the finding is about a generated file that someone changed.
func EditedByHand(f contract.Finding) bool { return strings.HasSuffix(f.Code, editedCode) }

func (s *Store) checkProjections() []contract.Finding {
	var findings []contract.Finding
	for _, p := range s.ProjectionsLock.Projections {
		code, want := "projection", p.ContentDigest
		generated, err := s.Root.read(p.Path)
		if p.isRegion() {
			code, want, generated = "ai-entry", p.RegionDigest, region(generated)
		}
		var problem string
		switch {
		case Absent(err):
			code, problem = code+"-missing", "is gone"
		case err != nil:
			code, problem = code+"-unreadable", "cannot be read"
		case canon.SumBytes(generated) != want:
			code, problem = code+editedCode, "was edited by hand"
		case !p.isRegion() && p.ContractDigest != s.Snapshots.Contract:
			code, problem = code+"-stale", "comes from an earlier contract"
		default:
			continue
		}
		findings = append(findings, contract.Finding{Code: code, Path: p.Path,
			Message: "the generated file " + p.Path + " " + problem + "; publish it again with frontend-project-context"})
	}
	return findings
}

// region returns the managed block of a file, markers included.
func region(file []byte) []byte {
	start, end := bytes.Index(file, []byte(regionStart)), bytes.LastIndex(file, []byte(regionEnd))
	if start < 0 || end < start {
		return nil
	}
	return file[start : end+len(regionEnd)]
}
