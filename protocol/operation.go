package protocol

import (
	"math"
	"reflect"
	"time"
)

// Guard says what keeps a mutation from applying to a state that its caller has not seen.
type Guard string

// The guards.
const (
	// NotJournaled marks an operation that is no mutation. The engine refuses to journal one.
	NotJournaled Guard = ""
	// ByGeneration requires the attempt's current generation.
	ByGeneration Guard = "generation"
	// ByContent relies on the request's own body: a nonce, a digest, a fact that happens once.
	ByContent Guard = "content"
	// NeverReplayed takes no mutation id: asking again is a new mutation.
	NeverReplayed Guard = "never replayed"
)

// AnyGeneration is the expected generation of an urgent mutation that applies to whatever state it finds.
const AnyGeneration = math.MaxUint64

// Replayable reports whether the operation takes a mutation id.
func (g Guard) Replayable() bool { return g == ByGeneration || g == ByContent }

// PartRule bounds one kind of uploaded part.
type PartRule struct {
	Name string
	// Min and Max bound how many parts are of this kind. Only an operation's
	// last rule may have them differ.
	Min, Max int
	// MaxBytes bounds the parts of this kind together.
	MaxBytes int64
}

// Spec is one row of the table of operations.
type Spec struct {
	Name    string
	Summary string
	Roles   Role
	Guard   Guard
	// OnAttempt operations need an attempt id.
	OnAttempt bool
	// Urgent mutations take AnyGeneration, so that a worker cannot put them off by never leaving its generation alone.
	Urgent bool
	// AfterEnd mutations may be made on an attempt that has ended.
	AfterEnd bool
	// Deadline bounds the authority's work, after the upload has ended.
	Deadline time.Duration
	Upload   []PartRule
	// Request and Reply are the types of its bodies.
	Request, Reply reflect.Type
}

// Op is an operation with the types of its request and reply bodies.
type Op[Req, Rep any] struct{ *Spec }

// Empty is the body of a request or reply that has no fields.
type Empty struct{}

// Operations is the table, in the order of an attempt's life.
var Operations []*Spec

var operationsByName = map[string]*Spec{}

// FindOperation returns the row of the table with the given name, or nil.
func FindOperation(name string) *Spec { return operationsByName[name] }

func define[Req, Rep any](spec Spec) Op[Req, Rep] {
	if spec.Deadline == 0 {
		spec.Deadline = 30 * time.Second
	}
	spec.Request, spec.Reply = reflect.TypeFor[Req](), reflect.TypeFor[Rep]()
	Operations, operationsByName[spec.Name] = append(Operations, &spec), &spec
	return Op[Req, Rep]{&spec}
}

// Check refuses a request whose header does not fit the operation.
func (s *Spec) Check(req *Request) error {
	switch {
	case s.OnAttempt:
		if err := CheckID("attempt_id", req.AttemptID); err != nil {
			return err
		}
	case req.AttemptID != "" || req.AssignmentID != "" || req.Mapping != "":
		return Invalid("%s takes no attempt_id, assignment_id or mapping_id in its header", s.Name)
	}
	switch {
	case s.Guard.Replayable():
		if err := CheckID("mutation_id", req.MutationID); err != nil {
			return err
		}
	case req.MutationID != "":
		return Invalid("%s takes no mutation_id", s.Name)
	}
	switch {
	case s.Guard == ByGeneration && req.ExpectedGeneration == 0:
		return Invalid("%s needs expected_generation", s.Name).WithNext("read authority_generation from the attempt's status")
	case s.Guard != ByGeneration && req.ExpectedGeneration != 0:
		return Invalid("%s takes no expected_generation", s.Name)
	}
	return s.CheckUpload(req.Parts)
}

// CheckUpload refuses declared parts that are too many, too few or too large.
func (s *Spec) CheckUpload(parts []Part) error {
	for _, rule := range s.Upload {
		count := min(len(parts), rule.Max)
		if count < rule.Min {
			return Invalid("%s needs its %s", s.Name, rule.Name)
		}
		var total int64
		for _, part := range parts[:count] {
			if part.Bytes < 0 || part.Bytes > rule.MaxBytes-total {
				return Invalid("%s: the limit for %s is %d bytes, and a part of %d bytes goes past it",
					s.Name, rule.Name, rule.MaxBytes, part.Bytes).WithNext("send less")
			}
			total += part.Bytes
		}
		parts = parts[count:]
	}
	if len(parts) > 0 {
		return Invalid("%s was sent %d more parts than it takes", s.Name, len(parts))
	}
	return nil
}
