package truth

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
)

const (
	duplicate        Class = "duplicate"
	semanticConflict Class = "semantic-conflict"
)

var resolutionsByClass = map[Class][]Resolution{
	duplicate:             {keepCurrent},
	"compatible-compose":  {composeChanges},
	"scope-split":         {splitScope},
	"supersede":           {acceptChange, replaceSource},
	semanticConflict:      {keepCurrent, acceptChange, deferConflict},
	"implementation-only": {fixExternally},
}

// claim is one candidate's change to one thing.
type claim struct {
	Change
	candidate string
	affected  Affected
}

func (r *reconciler) findCollisions(eligible []Candidate) {
	type thing struct{ kind, key string }
	claims := map[thing][]claim{}
	stake := func(kind, key string, c claim) {
		claims[thing{kind, key}] = append(claims[thing{kind, key}], c)
		for _, subject := range c.affected.Subjects {
			at := thing{"subject", string(subject)}
			claims[at] = append(claims[at], c)
		}
	}
	for _, c := range eligible {
		for _, change := range c.SourceChanges {
			stake("source", string(change.SourceID), claim{change.Change, c.ID, change.affected()})
		}
		for _, change := range c.ItemChanges {
			stake("item", string(change.ItemID), claim{change.Change, c.ID, change.affected()})
		}
	}
	inOrder := func(a, b thing) int { return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.key, b.key)) }
	for _, at := range slices.SortedFunc(maps.Keys(claims), inOrder) {
		r.collide(at.kind, at.key, claims[at])
	}
}

func (r *reconciler) collide(kind, key string, claims []claim) {
	candidates := canon.Set(canon.Map(claims, func(c claim) string { return c.candidate }))
	if len(candidates) < 2 {
		return
	}
	digests := canon.Set(canon.Map(claims, func(c claim) canon.Digest { return c.CandidateDigest }))
	declared := canon.Filter(canon.Set(canon.Map(claims, func(c claim) Class { return c.Class })), func(c Class) bool { return c != duplicate })
	class, severity := semanticConflict, conflict
	if len(digests) == 1 {
		class, severity = duplicate, attention
	} else if len(declared) == 1 {
		class = declared[0]
	}
	affected := union(canon.Map(claims, func(c claim) Affected { return c.affected })...)
	r.review.Collisions = append(r.review.Collisions, Collision{affected, kind, key, class, candidates, digests, resolutionsByClass[class], false})
	r.report(Facts{affected, "truth-" + kind + "-collision", severity, Mismatch{}, affected.appliesTo(r.input.Task.Paths)}, resolutionsByClass[class]...)
}
