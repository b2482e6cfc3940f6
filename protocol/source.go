package protocol

import "cmp"

// ImportBaseRequest names a commit of the project's repository. A local
// authority reads it there. A protected one needs a git pack, which follows as
// a part and may leave out what the Known bases have.
type ImportBaseRequest struct {
	Head Commit `json:"head"`
	// Shallow has the commits at which the sender's history is cut.
	Shallow []Commit `json:"shallow,omitzero"`
	// Deepen says that the pack has all of Head's history down to Shallow, so that the store can drop its own cuts in it.
	Deepen bool `json:"deepen,omitzero"`
}

// Validate checks the commit ids.
func (r ImportBaseRequest) Validate() error {
	if len(r.Shallow) > MaxShallow {
		return Invalid("the history is cut at more than %d commits", MaxShallow).WithNext("run git fetch --unshallow")
	}
	err := r.Head.Check("head")
	for _, commit := range r.Shallow {
		err = cmp.Or(err, commit.Check("shallow"))
	}
	return err
}

// BaseState says whether the authority has a base and, if not, which it has.
type BaseState struct {
	Imported bool     `json:"imported"`
	Known    []Commit `json:"known,omitzero"`
	// Shallow has the commits at which the store's history is cut.
	Shallow []Commit `json:"shallow,omitzero"`
}

// CheckoutRequest selects a candidate; zero means the latest. A host gets its scope's commit.
type CheckoutRequest struct {
	CandidateGeneration int `json:"candidate_generation,omitzero"`
	// Snapshot selects the snapshot, and not a candidate.
	Snapshot bool `json:"snapshot,omitzero"`
	// Origin selects the base that the attempt's task was submitted with, without its history.
	Origin bool `json:"origin,omitzero"`
	// HaveBase says that the caller has the attempt's base, so a thin pack will do.
	HaveBase bool `json:"have_base,omitzero"`
	// HaveOrigin says the same of Status.OriginHead.
	HaveOrigin bool `json:"have_origin,omitzero"`
}

// Checkout describes a commit. A git pack follows as a part, with the objects of its history that Store lacks, if there are any.
type Checkout struct {
	Head    Commit   `json:"head"`
	Shallow []Commit `json:"shallow,omitzero"`
	// Store is the directory whose subdirectory objects a local host borrows from.
	Store string `json:"store,omitzero"`
	// Plan is given to hosts only.
	Plan Plan `json:"plan,omitzero"`
	// FromSnapshot tells the host of a retry's worker that Head may be the previous attempt's snapshot.
	FromSnapshot bool `json:"from_snapshot,omitzero"`
	// Check tells the host of a review's scope which step runs in it.
	Check CheckKey `json:"check,omitzero"`
	// HasReviewFiles tells it that the review has held-out files.
	HasReviewFiles bool `json:"review_files,omitzero"`
}

// CheckFilesRequest selects one of the tar archives that a check's slot host extracts.
type CheckFilesRequest struct {
	// HeldOut selects the held-out files, and not the pieces.
	HeldOut bool `json:"held_out,omitzero"`
}
