package toolchain

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// ErrNoToolchain is wrapped by the error for a missing or unusable clang or linker.
var ErrNoToolchain = errors.New("no LLVM toolchain")

// The versions that are looked for by suffix. The oldest is also the oldest that is accepted.
const oldestVersion, newestVersion = 16, 30

// A system is an operating system, by Go's name for it.
type system string

const host = system(runtime.GOOS)

// Find looks at TENON_CLANG and TENON_LINKER, then along PATH, and then where the system's usual installer puts LLVM.
func Find() (*Toolchain, error) { return host.find() }

func (s system) find() (*Toolchain, error) {
	// Apple's clang is on every Mac's PATH. It has no back end for PTX, so it is the last resort.
	var t, apple Toolchain
	err := s.search("TENON_CLANG", s.clangs(), func(path string) error {
		version, err := clangVersion(path)
		if strings.HasPrefix(version, "Apple ") {
			apple = Toolchain{Clang: path, Version: version}
			return errors.ErrUnsupported
		}
		t = Toolchain{Clang: path, Version: version}
		return err
	})
	if err != nil {
		if t = apple; t.Clang == "" {
			return nil, err
		}
	}
	err = s.search("TENON_LINKER", s.linkers(), func(path string) error {
		t.Linker = path
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &t, nil
}

func (s system) clangs() []string {
	return append(versioned("clang", "-"), s.installed("clang", "llvm")...)
}

// linkers lists lld, which Homebrew had in its formula llvm until version 19, and then GNU ld.
func (s system) linkers() []string {
	return slices.Concat(versioned("ld.lld", "-"), s.installed("ld.lld", "lld", "llvm"), []string{"ld.bfd"})
}

// installed lists the paths that installers give a program, and leave out of PATH. It comes in one of Homebrew's formulae.
func (s system) installed(program string, formulae ...string) (paths []string) {
	switch s {
	case "darwin":
		prefixes := []string{"/opt/homebrew", "/usr/local"}
		if prefix := os.Getenv("HOMEBREW_PREFIX"); prefix != "" {
			prefixes = []string{prefix}
		}
		for _, prefix := range prefixes {
			for _, formula := range formulae {
				for _, keg := range versioned(formula, "@") {
					paths = append(paths, filepath.Join(prefix, "opt", keg, "bin", program))
				}
			}
		}
	case "windows":
		if folder := os.Getenv("ProgramFiles"); folder != "" {
			paths = append(paths, filepath.Join(folder, "LLVM", "bin", program+".exe"))
		}
	}
	return paths
}

// versioned lists a name, and then that name with each version, the newest first.
func versioned(name, separator string) []string {
	names := []string{name}
	for version := newestVersion; version >= oldestVersion; version-- {
		names = append(names, name+separator+strconv.Itoa(version))
	}
	return names
}

func (s system) advice() string {
	how := "Debian, Ubuntu: apt-get install clang-19 lld-19; Fedora: dnf install clang lld"
	switch s {
	case "darwin":
		how = "brew install llvm lld"
	case "windows":
		how = "winget install LLVM.LLVM"
	}
	return fmt.Sprintf("install clang and lld %d or newer (%s)", oldestVersion, how)
}

// search offers accept the program that a variable names, or else each of names that exists.
func (s system) search(variable string, names []string, accept func(path string) error) error {
	problem := fmt.Errorf("%s is not on PATH", names[0])
	if name := os.Getenv(variable); name != "" {
		names, problem = []string{name}, fmt.Errorf("%s names %q, which is not a program", variable, name)
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			if problem = accept(path); problem == nil {
				return nil
			}
		}
	}
	return fmt.Errorf("%w: %w; %s, or set %s to its path", ErrNoToolchain, problem, s.advice(), variable)
}

var versionPattern = regexp.MustCompile(`clang version (\d+)`)

func clangVersion(path string) (string, error) {
	output, err := run(context.Background(), "", path, "--version")
	if err != nil {
		return "", err
	}
	line, _, _ := strings.Cut(output, "\n")
	switch major := majorOf(line); {
	case major == 0:
		return "", fmt.Errorf("%s is not clang", path)
	case major < oldestVersion:
		return "", fmt.Errorf("%s is version %d, which is too old", path, major)
	}
	return line, nil
}

// majorOf returns the major version in the first line of clang --version, or 0.
func majorOf(line string) (major int) {
	if match := versionPattern.FindStringSubmatch(line); match != nil {
		major, _ = strconv.Atoi(match[1])
	}
	return major
}

// LinksBitcode reports whether Join and libdevice work. Clang 16 ignores the flags that link bitcode, where its input is IR.
func (t *Toolchain) LinksBitcode() bool { return majorOf(t.Version) > 16 }
