// Package evaluate judges a paired comparison of complete and adaptive
// delivery. It runs no model: it checks the plan before, and the runs after.
package evaluate

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
	"github.com/ace-authority/ace/client/projectcontext/internal/shape"
)

// PlanInput is a plan and the paths that both arms may read.
type PlanInput struct {
	Plan struct {
		Model          string         `json:"model" shape:"text"`
		Wrapper        jsontext.Value `json:"wrapper"`
		Arms           []Arm          `json:"arms" shape:"min=2,max=2"`
		Cases          []Case         `json:"cases" shape:"unique,min=1"`
		ForbiddenPaths []string       `json:"forbiddenPaths,omitzero" shape:"text"`

		Approval shape.Nullable[Approval] `json:"oracleApproval,omitzero"`
	} `json:"plan" shape:"open"`
	ReadablePaths []string `json:"readablePaths" shape:"text"`
}

// Arm is one side of the comparison.
type Arm struct {
	Format  string         `json:"format" shape:"text"`
	Wrapper jsontext.Value `json:"wrapper"`
}

// Shape lets an arm carry a name and notes.
func (Arm) Shape() string { return "open" }

// Case is a task and the truths that its answer is scored on. The oracle is
// kept as written, because the signature covers all of it.
type Case struct {
	ID     string           `json:"id" shape:"key,text"`
	Oracle []jsontext.Value `json:"oracle"`
}

// Shape lets a case carry its task.
func (Case) Shape() string { return "open" }

// Approval is a person's signature on the oracle.
type Approval struct {
	By           string `json:"by,omitzero"`
	At           string `json:"at,omitzero"`
	OracleDigest string `json:"oracleDigest,omitzero"`
}

// Preflight says that a plan may be run.
type Preflight struct {
	Status        string       `json:"status" shape:"enum=ready"`
	ArmFormat     string       `json:"armFormat"`
	PlanDigest    canon.Digest `json:"planDigest"`
	OracleDigest  canon.Digest `json:"oracleDigest"`
	WrapperDigest canon.Digest `json:"wrapperDigest"`
}

func (p *Preflight) String() string {
	return "The plan is ready. Its digest is " + string(p.PlanDigest) + "."
}

const planInvalid = "a130-evaluation-invalid"

// CheckPlan refuses a plan whose runs could not show anything.
func CheckPlan(index *contract.Index, name string, data []byte) (*Preflight, error) {
	in, canonical, err := shape.Decode[PlanInput](name, data)
	if err == nil {
		err = cmp.Or(contract.CleanPaths(in.ReadablePaths), contract.CleanPaths(in.Plan.ForbiddenPaths))
	}
	if err != nil {
		return nil, fault.Recode(planInvalid, err)
	}
	plan := in.Plan
	for _, arm := range plan.Arms {
		if arm.Format != plan.Arms[0].Format || !bytes.Equal(arm.Wrapper, plan.Wrapper) {
			return nil, fault.Refused("arm-format-mismatch", "the arms differ in more than their context; give both one format and the plan's wrapper")
		}
	}
	if err := in.checkOracle(index); err != nil {
		return nil, err
	}
	oracle, approval := canon.Sum(plan.Cases), plan.Approval.Get()
	if _, err := time.Parse(time.RFC3339, approval.At); err != nil || strings.TrimSpace(approval.By) == "" || approval.OracleDigest != string(oracle) {
		return nil, fault.Refused("oracle-human-approval-missing", "nobody has signed this oracle; once a person has read it, set oracleApproval's by, at and oracleDigest %s", oracle)
	}
	var written struct {
		Plan jsontext.Value `json:"plan"`
	}
	err = canon.Unmarshal(canonical, &written)
	return &Preflight{"ready", plan.Arms[0].Format, canon.SumBytes(written.Plan), oracle, canon.SumBytes(plan.Wrapper)}, err
}

// checkOracle demands that both arms could know every truth that they are scored on.
func (in *PlanInput) checkOracle(index *contract.Index) error {
	const missing = "oracle-evidence-missing"
	var forbidden error
	readable := canon.Set(in.ReadablePaths)
	for _, c := range in.Plan.Cases {
		if len(c.Oracle) == 0 {
			return fault.Refused(missing, "the case %s has an empty oracle; list what it is scored on", c.ID)
		}
		for i, raw := range c.Oracle {
			var truth struct {
				Item contract.ItemID `json:"contractItemId"`
				Path string          `json:"sourcePath"`
			}
			if err := canon.Unmarshal(raw, &truth); err != nil {
				return fault.Invalid(planInvalid, "entry %d of the case %s must be an object with a contractItemId or a sourcePath", i+1, c.ID)
			}
			path, _ := contract.CleanPath(truth.Path) // a bad path is not a readable one
			switch {
			case truth.Item == "" && truth.Path == "":
				return fault.Refused(missing, "entry %d of the case %s has no evidence; give a contractItemId or a sourcePath", i+1, c.ID)
			case truth.Item != "" && index.Approved(truth.Item) == nil:
				return fault.Refused(missing, "the case %s rests on %s, which is not an approved item; approve it first", c.ID, truth.Item)
			case truth.Path != "" && !canon.Has(readable, path):
				return fault.Refused(missing, "the case %s rests on %s, which is not among readablePaths", c.ID, truth.Path)
			case truth.Path != "" && slices.ContainsFunc(in.Plan.ForbiddenPaths, func(dir string) bool { return contract.Within(path, strings.TrimSuffix(dir, "/")) }):
				forbidden = cmp.Or(forbidden, error(fault.Refused("oracle-evidence-forbidden", "the case %s rests on %s, which the arms may not read", c.ID, path)))
			}
		}
	}
	return forbidden
}
