package config

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
)

// These make a loader, an interpreter, a shell or git run code that nothing pins.
var (
	injectingPrefixes = []string{"LD_", "DYLD_", "BASH_FUNC_", "GIT_CONFIG", "LUA_INIT"}
	injectingNames    = []string{
		"GCONV_PATH", "GLIBC_TUNABLES", "LOCPATH", "NLSPATH", "HOSTALIASES", "OPENSSL_CONF", "OPENSSL_ENGINES", "OPENSSL_MODULES",
		"ENV", "BASH_ENV", "BASHOPTS", "SHELLOPTS", "CDPATH", "GLOBIGNORE", "IFS", "PROMPT_COMMAND", "PS4", "ZDOTDIR",
		"PYTHONPATH", "PYTHONHOME", "PYTHONSTARTUP", "PYTHONINSPECT", "PYTHONUSERBASE", "PYTHONBREAKPOINT", "PYTHONWARNINGS", "PYTHONPLATLIBDIR",
		"RUBYOPT", "RUBYLIB", "GEM_HOME", "GEM_PATH", "BUNDLE_GEMFILE", "PERL5OPT", "PERL5LIB", "PERL5DB", "PERLLIB",
		"NODE_OPTIONS", "NODE_PATH", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "CLASSPATH",
		"LUA_PATH", "LUA_CPATH", "PHPRC", "PHP_INI_SCAN_DIR", "GIT_EXEC_PATH",
	}
)

// CheckEnv refuses a variable that a cell's environment must not have.
func CheckEnv(name, value string) error {
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	switch {
	case name == "" || '0' <= name[0] && name[0] <= '9' || strings.ContainsFunc(name, func(r rune) bool { return !isWordCharacter(r) }):
		return errors.New("needs a name of letters, digits and '_' that does not start with a digit")
	case hasPrefix("ACE_"):
		return errors.New("is refused, because the launcher sets the ACE_ variables")
	case slices.Contains(injectingNames, name) || slices.ContainsFunc(injectingPrefixes, hasPrefix):
		return errors.New("is refused, because it can make a loader, interpreter or shell run other code")
	case strings.ContainsRune(value, 0):
		return errors.New("must not hold a NUL")
	case name == "PATH" && slices.ContainsFunc(strings.Split(value, ":"), func(dir string) bool { return !filepath.IsAbs(dir) }):
		return errors.New("must list only absolute directories, or the checkout could supply commands")
	}
	return nil
}
