package protocol

import (
	"cmp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ace-authority/ace/protocol/lazy"
	"github.com/go-json-experiment/json"
)

// The limits of outside effects.
const (
	MaxServiceInputBytes  = 64 << 10
	MaxServiceInputFields = 32
	MaxServiceLogBytes    = 1 << 20
	// MaxServiceRequests bounds those of one attempt, and MaxWorkerInspections the outcomes after which only an operator may settle one.
	MaxServiceRequests   = 64
	MaxWorkerInspections = 32
)

// RequestID names a request for an outside effect within its assignment.
type RequestID string

// ServiceState is what is known of a request's effect.
type ServiceState string

// The states. Failed and uncertain ones wait for an inspection of the target.
const (
	ServiceDispatched ServiceState = "dispatched"
	ServiceSucceeded  ServiceState = "succeeded"
	ServiceFailed     ServiceState = "failed"
	ServiceUncertain  ServiceState = "uncertain"
	// ServiceSettled says that an inspection found no effect.
	ServiceSettled ServiceState = "failed-settled"
)

// Resolved reports whether the state is final.
func (s ServiceState) Resolved() bool { return s == ServiceSucceeded || s == ServiceSettled }

// Obstacle classifies a forge's refusal. It is empty for a refusal that needs an operator.
type Obstacle string

// The obstacles.
const (
	ObstacleBaseMoved     Obstacle = "base_moved"
	ObstacleChecksPending Obstacle = "checks_pending"
	ObstacleChecksFailed  Obstacle = "checks_failed"
	// ObstacleTransient means that the same request may succeed later.
	ObstacleTransient Obstacle = "transient"
)

// ServiceInput is all that a requester says to an operation.
type ServiceInput map[string]string

var inputName = lazy.Regexp(`^[a-z][a-z0-9_]{0,63}$`)

// CheckInputName refuses a name that could not be part of a variable's.
func CheckInputName(name string) error {
	if !inputName().MatchString(name) {
		return Invalid("%.80q cannot name an input", name).WithNext("use up to 64 lowercase letters, digits and '_', starting with a letter")
	}
	return nil
}

// ParseServiceInput decodes and validates one flat object of strings.
func ParseServiceInput(data []byte) (input ServiceInput, err error) {
	if err := DecodeJSON("input", data, &input); err != nil {
		return nil, AsError(err, "").WithNext(`give one JSON object whose values are strings, such as {"version": "1.2.0"}`)
	}
	return input, input.Validate()
}

// Validate checks the names and that the values are text.
func (in ServiceInput) Validate() error {
	if len(in) > MaxServiceInputFields {
		return Invalid("an input has at most %d fields", MaxServiceInputFields)
	}
	for name, value := range in {
		if err := CheckInputName(name); err != nil {
			return err
		}
		if !utf8.ValidString(value) || strings.ContainsRune(value, 0) {
			return Invalid("the input %s is not UTF-8 text", name).WithNext("save it as UTF-8")
		}
	}
	return nil
}

// Encode returns the canonical bytes of a valid input. Their SHA-256 is its digest.
func (in ServiceInput) Encode() []byte { return must(json.Marshal(in, json.Deterministic(true))) }

// EvidenceRef names the accepted result that a requester relies on.
type EvidenceRef struct {
	AttemptID     AttemptID `json:"attempt_id"`
	ReceiptDigest Digest    `json:"receipt_digest"`
}

// ServiceRequest asks for one effect of the current candidate. Its input follows as a part.
type ServiceRequest struct {
	RequestID RequestID `json:"request_id"`
	// Receiver and Target may be left out where only one is installed.
	Receiver  string `json:"service_id,omitzero"`
	Operation string `json:"operation"`
	Target    string `json:"target,omitzero"`
	Candidate
	Evidence []EvidenceRef `json:"evidence,omitzero"`
}

// Validate checks the ids.
func (r ServiceRequest) Validate() error {
	var operationErr error
	if r.Operation != ForgeFetch {
		operationErr = CheckID("operation", r.Operation)
	}
	return cmp.Or(CheckID("request_id", r.RequestID), CheckID("service_id", cmp.Or(r.Receiver, "any")), operationErr,
		CheckID("target", cmp.Or(r.Target, "any")), r.Head.Check("head"))
}

// ServiceBinding is what a request, and every receipt for it, is about.
type ServiceBinding struct {
	RequestID RequestID `json:"request_id"`
	AttemptID AttemptID `json:"attempt_id"`
	Receiver  string    `json:"service_id"`
	Operation string    `json:"operation"`
	// Target is one of the operation's, or the forge of a delivery.
	Target string `json:"target"`
	Candidate
	InputSHA256 Digest `json:"input_sha256"`
	// RouteSHA256 covers a delivery's forge, repositories and branches.
	RouteSHA256 Digest `json:"route_sha256,omitzero"`
}

// Service is the public state of a request.
type Service struct {
	ServiceBinding
	State ServiceState `json:"state"`
	// Busy is set while an executor performs or inspects it.
	Busy        bool      `json:"busy"`
	PullNumber  int64     `json:"pull_request_number,omitzero"`
	RequestedAt time.Time `json:"requested_at"`
	// OutcomeAt is when its dispatch ended.
	OutcomeAt time.Time `json:"outcome_at,omitzero"`
}

// ServicePage is a page of service_list.
type ServicePage = Page[Service]

// ServiceRef names a request.
type ServiceRef struct {
	RequestID RequestID `json:"request_id"`
}

// Validate checks the id.
func (r ServiceRef) Validate() error { return CheckID("request_id", r.RequestID) }

// ServiceStatusRequest names a request of any attempt of the assignment.
type ServiceStatusRequest struct {
	ServiceRef
	// Wait holds the reply for up to PollTimeout while the request is busy.
	Wait bool `json:"wait,omitzero"`
}

// ServiceReport is a request with what its latest receipt says.
type ServiceReport struct {
	Service
	Detail string       `json:"detail,omitzero"`
	Pull   *PullRequest `json:"pull_request,omitzero"`
	// Obstacle classifies the refusal of a request that is failed or failed-settled.
	Obstacle Obstacle `json:"obstacle,omitzero"`
	// Settlement is told only to the request's executor.
	Settlement *SettlementContext `json:"settlement_context,omitzero"`
}

// SettlementContext is what an executor needs to settle a request.
type SettlementContext struct {
	// Dispatched is the process that the request was first given to.
	Dispatched Process `json:"dispatched_to"`
	// Conclusive is set if finding no effect may settle the request.
	Conclusive bool    `json:"conclusive"`
	Challenge  *Digest `json:"challenge"`
}

// SettleRequest has an executor inspect a request's target.
type SettleRequest struct {
	ServiceRef
	// Conclude lets the absence of an uncertain effect settle it. Only an operator may ask that.
	Conclude bool `json:"conclude,omitzero"`
}

// Challenge must be in the receipt of the one inspection that follows it.
type Challenge struct {
	Challenge Digest `json:"challenge"`
}

// MaxDetailBytes bounds a receipt's explanation, so that a report fits in a frame.
const MaxDetailBytes = 2 << 10

// ServiceReceipt is an executor's account of a dispatch or an inspection.
type ServiceReceipt struct {
	ServiceBinding
	State ServiceState `json:"state"`
	// Challenge is set if it comes from an inspection.
	Challenge Digest       `json:"challenge,omitzero"`
	Detail    string       `json:"detail"`
	Pull      *PullRequest `json:"pull_request,omitzero"`
	// Obstacle classifies the refusal of the dispatch. An inspection that finds no effect repeats it.
	Obstacle Obstacle `json:"obstacle,omitzero"`
	// Log pins the part that follows.
	Log Part `json:"log"`
}

// ParseServiceReceipt decodes a receipt. The ledger checks it against its request.
func ParseServiceReceipt(data []byte) (*ServiceReceipt, error) {
	var receipt ServiceReceipt
	if err := DecodeJSON("receipt", data, &receipt); err != nil {
		return nil, err
	}
	if len(receipt.Detail) > MaxDetailBytes {
		return nil, Invalid("a receipt's detail has at most %d bytes", MaxDetailBytes)
	}
	return &receipt, nil
}

// Encode returns the bytes of a receipt whose text is UTF-8.
func (r *ServiceReceipt) Encode() []byte { return canonicalJSON(r) }
