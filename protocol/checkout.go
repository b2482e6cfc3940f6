package protocol

// CheckoutSettings are the parts of the user's git configuration that a checkout needs and that no commit holds.
type CheckoutSettings struct {
	// Exclude has the rules of the user's global ignore file, and then those of .git/info/exclude.
	Exclude []byte `json:"exclude,omitzero"`
	// Attributes has the lines that assign a filter in the user's global attributes file and .git/info/attributes.
	Attributes []byte `json:"attributes,omitzero"`
	// UnavailableFilters names the required clean filters that the checkout cannot run.
	// The authority refuses new content at a path that has one of them.
	UnavailableFilters []string `json:"unavailable_filters,omitzero"`
	// Tags is set in protected mode. A local launcher writes the tags itself.
	Tags Tags `json:"tags,omitzero"`
}

// Tags are tags in the history of a base commit.
type Tags struct {
	// Refs has one "OBJECT_ID REF_NAME" line for each tag.
	Refs []byte `json:"refs,omitzero"`
	// Pack is a git pack with the objects of the annotated tags.
	Pack []byte `json:"pack,omitzero"`
}

// RecoveryDirectory is where a slot's snapshot holds the work that does not fit in its tree, such as a stash.
const RecoveryDirectory = ".ace-recovered"

// RecoverySubject is the subject of the commit that adds RecoveryDirectory, at the tip of a snapshot.
const RecoverySubject = "Unverified work that was outside the checkout's branch and tree"
