package launcher

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client/internal/failure"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

// describeFailure gives err the code by which the authority tells whether another try could succeed.
// It masks the task's secrets, because the authority writes the result to its log and its journal.
func (p *performer) describeFailure(ctx context.Context, err error) *protocol.Error {
	described := cmp.Or(config.AsRefusal(err), protocol.AsError(err, failure.Code))
	masker := p.newMasker(ctx)
	described.Message, described.Next, described.Details = masker.Replace(described.Message), masker.Replace(described.Next), maskLines(masker, described.Details)
	return described
}

// newMasker returns a replacer that masks the task's secrets.
func (p *performer) newMasker(ctx context.Context) *strings.Replacer {
	// The longest go first, because one secret can be a prefix of another.
	compareLengths := func(a, b protocol.Secret) int { return len(b.Value) - len(a.Value) }
	var replacements []string
	for _, secret := range slices.SortedFunc(slices.Values(p.backend.findSecrets(ctx, p)), compareLengths) {
		replacements = append(replacements, string(secret.Value), "******")
	}
	return strings.NewReplacer(replacements...)
}

func maskLines(masker *strings.Replacer, lines []string) (masked []string) {
	for _, line := range lines {
		masked = append(masked, masker.Replace(line))
	}
	return masked
}
