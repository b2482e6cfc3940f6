package protocol

// MinSecretBytes keeps a setting such as "1" or "yes" from matching everything.
const MinSecretBytes = 6

// Secret is a value that must not be stored. It is only ever held in memory.
type Secret struct {
	// Source names the variable or file that holds the value. Refusals quote it.
	Source string `json:"source"`
	Value  []byte `json:"value"`
}

// EncodeSecrets returns the one part that share_secrets carries in local mode. Each Source must be UTF-8.
func EncodeSecrets(secrets []Secret) []byte { return canonicalJSON(secrets) }

// NewSecretError returns the refusal of an upload that contains secret. It names the source and not the offset, which
// would tell a reader the value.
func NewSecretError(secret Secret) *Error {
	return Invalid("the upload contains %.300s", secret.Source).WithReason(SecretFound).
		WithNext("take it out, also from every commit, and send it again; if it is a local setting and no secret, commit it to the base first")
}
