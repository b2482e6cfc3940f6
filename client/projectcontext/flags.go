package projectcontext

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
)

// text is a flag that takes one value. A repeat is refused rather than dropped.
type text[T ~string] struct {
	value *T
	given bool
}

func (t *text[T]) String() string { return string(*t.value) }
func (t *text[T]) Type() string   { return "text" }

func (t *text[T]) Set(value string) error {
	if t.given {
		return errors.New("the flag is given twice")
	}
	*t.value, t.given = T(value), true
	return nil
}

func textFlag[T ~string](cmd *cobra.Command, value *T, name, usage string) {
	cmd.Flags().Var(&text[T]{value: value}, name, usage)
}

func requiredFlag[T ~string](cmd *cobra.Command, value *T, name, usage string) {
	textFlag(cmd, value, name, usage+" (required)")
	require(cmd, name)
}

func require(cmd *cobra.Command, name string) {
	if err := cmd.MarkFlagRequired(name); err != nil {
		panic(err)
	}
}

// list is a flag that takes one or more values, and may be repeated.
type list[T ~string] struct{ values *[]T }

const listType = "list"

func (l list[T]) Type() string { return listType }

func (l list[T]) String() string { return canon.Join(*l.values, " ") }

func (l list[T]) Set(value string) error {
	*l.values = append(*l.values, T(value))
	return nil
}

func listFlag[T ~string](cmd *cobra.Command, values *[]T, name, usage string) {
	cmd.Flags().Var(list[T]{values}, name, usage)
}

// spreadLists rewrites "--ids a b" as "--ids a --ids b", which pflag can read.
func spreadLists(root *cobra.Command, args []string) []string {
	spread := make([]string, 0, len(args))
	cmd, _, _ := root.Find(args)
	open := "" // the list flag that further words belong to
	for i := 0; i < len(args); i++ {
		if !strings.HasPrefix(args[i], "-") {
			if open != "" {
				spread = append(spread, open)
			}
			spread = append(spread, args[i])
			continue
		}
		spread, open = append(spread, args[i]), ""
		flag := cmd.Flag(strings.TrimPrefix(args[i], "--"))
		if flag == nil || flag.NoOptDefVal != "" || i+1 == len(args) {
			continue
		}
		if flag.Value.Type() == listType {
			open = args[i]
		}
		i++
		spread = append(spread, args[i])
	}
	return spread
}

// checkValues refuses values that would be misread: text in another encoding,
// an empty value that would pass for an absent flag, and a flag that was taken
// for the missing value of the one before it.
func checkValues(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		value := flag.Value.String()
		next, dashed := strings.CutPrefix(value, "--")
		switch {
		case !utf8.ValidString(value):
			err = fault.Invalid("argument-invalid", "the value of --%s is not UTF-8", flag.Name)
		case dashed && cmd.Flag(next) != nil, value == "" && flag.Name != "value" && flag.Name != "pointer":
			err = fault.Invalid("argument-missing", "--%s needs a value", flag.Name)
		}
	})
	return err
}

// wantsJSON looks at the raw arguments, because an error may come before they are parsed.
func wantsJSON(args []string) bool {
	return slices.Contains(args, "--json") || slices.Contains(args, "--handoff")
}

// usageError gives cobra's complaints their codes.
func usageError(cmd *cobra.Command, err error) error {
	code, message := "argument-invalid", err.Error()
	switch {
	case strings.HasPrefix(message, "unknown"):
		code, message = "argument-unknown", strings.Replace(message, "unknown command", "unexpected argument", 1)
	case strings.HasPrefix(message, "required flag"), strings.HasPrefix(message, "at least one"), strings.HasPrefix(message, "flag needs"):
		code = "argument-missing"
	case strings.HasPrefix(message, "if any flags"):
		code = "argument-conflict"
	}
	return fault.Invalid(code, "%s; see %s --help", message, cmd.CommandPath())
}
