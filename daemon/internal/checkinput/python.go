package checkinput

import (
	"path"
	"slices"
	"strings"

	"github.com/ace-authority/ace/protocol/lazy"
)

// shadowsPythonModule reports whether name is, or is in, a new module that Python imports in place of one in python_modules.
func (f *finder) shadowsPythonModule(name string) bool {
	if extension := path.Ext(name); f.existsInBase(name) || extension != ".py" && extension != ".so" && f.Changes[name].Mode != symlinkMode {
		return false
	}
	for _, module := range append(slices.Collect(listParents(name)), name) {
		directory := getParent(module)
		stem, _, _ := strings.Cut(path.Base(module), ".")
		if f.pythonModules[strings.TrimPrefix(stem, "_")] || f.pythonModules[stem] {
			// An existing directory without __init__.py is a namespace package, which shadows nothing until it gets one.
			isNew := !f.existsInBase(module) || module == getParent(name) && strings.HasPrefix(path.Base(name), "__init__.")
			if isNew && f.isImportRoot(directory) && !f.existsInBase(path.Join(directory, stem+".py")) && !f.existsInBase(path.Join(directory, stem, "__init__.py")) {
				return true
			}
		}
	}
	return false
}

// isImportRoot reports whether directory can be on sys.path. A new __init__.py does not take an existing directory off it.
func (f *finder) isImportRoot(directory string) bool {
	marker := path.Join(directory, "__init__.py")
	isPackage := f.existsInBase(marker) || !f.existsInBase(directory) && f.Changes[marker].isRegular()
	return f.importRoots[directory] || !isPackage && slices.Contains([]string{"src", "lib"}, path.Base(directory))
}

// discoveryHook matches the names with which a package selects or skips the tests below it.
var discoveryHook = lazy.Regexp(`load_tests|SkipTest|allow_module_level`)

// changesTestDiscovery reports whether name is a new module that unittest discovers, or an __init__.py whose change can
// hide the tests below it.
func (f *finder) changesTestDiscovery(name string) bool {
	if matchesAny([]string{"test*.py"}, path.Base(name)) {
		return !f.existsInBase(name)
	}
	if path.Base(name) != "__init__.py" || !f.hasPythonTests(getParent(name)) {
		return false
	}
	head, isRead := f.readWithinBudget(f.Changes[name], maxLockBytes)
	return !isRead || discoveryHook().Match(head) || discoveryHook().MatchString(f.readBase(name))
}

// hasPythonTests reports whether the base has a Python test below the directory parent.
func (f *finder) hasPythonTests(parent string) bool {
	if f.pythonTestParents == nil {
		f.pythonTestParents = map[string]bool{}
		for file := range f.Base {
			if path.Ext(file) == ".py" && (f.isTest(file) || f.inputFiles[file]) {
				for directory := range listParents(file) {
					f.pythonTestParents[directory] = true
				}
			}
		}
	}
	return f.pythonTestParents[parent]
}

// markUnittestModules marks the modules that the arguments of unittest name or discover.
func (s *shell) markUnittestModules(args []string) {
	directories, args := listOptionValues(args, "-s", "--start-directory")
	globs, args := listOptionValues(args, "-p", "--pattern")
	_, args = listOptionValues(args, "-k", "-t", "--top-level-directory")
	operands := slices.DeleteFunc(args, func(argument string) bool { return strings.HasPrefix(argument, "-") })
	if len(operands) > 0 && operands[0] == "discover" {
		directories, globs, operands = append(directories, operands[1:]...), append(globs, operands[min(len(operands), 2):]...), nil
	}
	if len(globs) > 0 {
		for _, name := range s.expandGlob(s.getTreePath(path.Join(append(directories, ".")[0], "**", globs[0]))) {
			// A pattern that matches every module does not distinguish the tests from the product.
			if globs[0] != "*.py" || strings.Contains(s.readBase(name), "TestCase") {
				s.markFile(name)
			}
		}
	}
	for _, operand := range operands {
		name := s.getTreePath(strings.ReplaceAll(strings.TrimSuffix(operand, ".py"), ".", "/"))
		s.markFile(name + "/__init__.py")
		// The last parts of the name can be a class and a method.
		for _, module := range append(slices.Collect(listParents(name)), name) {
			if s.existsInBase(s.markFile(module + ".py")) {
				s.markIfNew(module)
			}
		}
	}
}
