package record

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ace-authority/ace/protocol"
)

// Version is the format of the records that this release writes. Parse also reads every earlier one, each a subset of the next.
const Version = 5

// Record is one mutation as the journal stores it. Its events take effect together, in order.
type Record struct {
	Version int `json:"version"`
	// Time is when the authority decided the mutation, in UTC.
	Time time.Time     `json:"time"`
	Mode protocol.Mode `json:"mode"`
	// Operation is the name of the caller's operation, or of the authority's own step.
	Operation string `json:"operation"`
	// AssignmentID and AttemptID are what the mutation applies to. A mutation of only tasks or the queue has neither.
	AssignmentID protocol.AssignmentID `json:"assignment_id,omitzero"`
	AttemptID    protocol.AttemptID    `json:"attempt_id,omitzero"`
	// Generation is the number of the attempt's mutations, including this one.
	Generation uint64 `json:"generation,omitzero"`
	// Previous is the sequence number of the attempt's previous record, or 0 for its first.
	Previous uint64 `json:"previous,omitzero"`
	// MutationID is the caller's idempotency key, and Input the digest of its request. An exact retry repeats both.
	MutationID protocol.MutationID `json:"mutation_id,omitzero"`
	Input      protocol.Digest     `json:"input_sha256,omitzero"`
	Actor      Actor               `json:"actor"`
	Events     Events              `json:"events"`
	// Reply is the reply body, which the authority returns again for an exact retry.
	Reply jsontext.Value `json:"reply,omitzero"`
}

// Encode returns the record as one line of JSON, with its newline.
func (r *Record) Encode() ([]byte, error) {
	data, err := json.Marshal(r)
	return append(data, '\n'), err
}

// Parse decodes what Encode wrote. It returns an error for a later Version, an unknown type of event or an unknown key.
func Parse(data []byte) (*Record, error) {
	var rec Record
	err := json.Unmarshal(data, &rec, json.RejectUnknownMembers(true))
	if (rec.Version < 1 || rec.Version > Version) && (err == nil || rec.Version != 0) {
		return nil, fmt.Errorf("it has format version %d, and this release reads 1 to %d; use the release that wrote it", rec.Version, Version)
	}
	return &rec, err
}

// AuthorityRole is the Actor.Role of the daemon's own mutations.
const AuthorityRole = "authority"

// Actor is the process that caused a mutation, as the kernel identified it.
type Actor struct {
	// Role is AuthorityRole, or the name of the protocol.Role that authorized the request, with underscores for spaces.
	Role string `json:"role"`
	UID  uint32 `json:"uid"`
	// LoginUID is the login uid of the process, if it has one. It survives sudo.
	LoginUID *uint32 `json:"login_uid,omitzero"`
	protocol.Process
}

// GetPersonUID returns the uid of the person that the actor's work is attributed to. Members, approvers and observers
// connect with their own uid. Other roles may use a service account through sudo, so LoginUID takes precedence.
func (a Actor) GetPersonUID() uint32 {
	switch a.Role {
	case protocol.Member.String(), protocol.Approver.String(), protocol.Observer.String():
		return a.UID
	}
	return *cmp.Or(a.LoginUID, &a.UID)
}

// Blob identifies a payload in the journal, with its size and SHA-256. The payload is absent after PayloadsRedacted.
type Blob struct {
	// ID is the git object id, which git cat-file blob accepts.
	ID string `json:"blob"`
	protocol.Part
}

// FindPersonUID is GetPersonUID, but nil for the authority and for a process of a scope or of an executor.
func (a Actor) FindPersonUID() *uint32 {
	personalRoles := protocol.Launcher | protocol.Supervisor | protocol.Reviewer | protocol.Member | protocol.Approver
	if !slices.Contains(personalRoles.Names(), a.Role) {
		return nil
	}
	return new(a.GetPersonUID())
}
