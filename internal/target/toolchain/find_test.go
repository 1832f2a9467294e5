//go:build unix

package toolchain

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// install makes a machine of scripts that print their versions, with bin on PATH and Homebrew in brew.
func install(t *testing.T, versions map[string]string) (root string) {
	t.Helper()
	root = t.TempDir()
	for name, version := range versions {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte("#!/bin/sh\necho '"+version+"'\n"), 0o755)); err != nil {
			t.Fatal(err)
		}
	}
	for variable, folder := range map[string]string{"PATH": "bin", "HOMEBREW_PREFIX": "brew", "ProgramFiles": "programs"} {
		t.Setenv(variable, filepath.Join(root, folder))
	}
	t.Setenv("TENON_CLANG", "")
	t.Setenv("TENON_LINKER", "")
	return root
}

func TestFindLooksWhereEachSystemInstalls(t *testing.T) {
	const apple, brewed, old = "Apple clang version 17.0.0", "Homebrew clang version 20.1.8", "clang version 15.0.7"
	for name, c := range map[string]struct {
		system        system
		files         map[string]string
		clang, linker string
	}{
		"Homebrew before Apple": {
			"darwin", map[string]string{"bin/clang": apple, "brew/opt/llvm/bin/clang": brewed, "brew/opt/lld/bin/ld.lld": ""},
			"brew/opt/llvm/bin/clang", "brew/opt/lld/bin/ld.lld",
		},
		"a formula with a version": {
			"darwin", map[string]string{"bin/clang": apple, "bin/ld.bfd": "", "brew/opt/llvm@18/bin/clang": brewed, "brew/opt/llvm@18/bin/ld.lld": ""},
			"brew/opt/llvm@18/bin/clang", "brew/opt/llvm@18/bin/ld.lld",
		},
		"PATH before Homebrew": {
			"darwin", map[string]string{"bin/clang": "clang version 19.1.0", "bin/ld.lld": "", "brew/opt/llvm/bin/clang": brewed, "brew/opt/lld/bin/ld.lld": ""},
			"bin/clang", "bin/ld.lld",
		},
		"Apple's as a last resort": {
			"darwin", map[string]string{"bin/clang": apple, "bin/ld.lld": "", "brew/opt/llvm/bin/clang": old}, "bin/clang", "bin/ld.lld",
		},
		"the installer for Windows": {
			"windows", map[string]string{"programs/LLVM/bin/clang.exe": brewed, "programs/LLVM/bin/ld.lld.exe": ""},
			"programs/LLVM/bin/clang.exe", "programs/LLVM/bin/ld.lld.exe",
		},
		"the newest suffix": {
			"linux", map[string]string{"bin/clang": old, "bin/clang-17": brewed, "bin/clang-20": brewed, "bin/ld.bfd": "", "brew/opt/lld/bin/ld.lld": ""},
			"bin/clang-20", "bin/ld.bfd",
		},
	} {
		root := install(t, c.files)
		if got, err := c.system.find(); err != nil || got.Clang != filepath.Join(root, c.clang) || got.Linker != filepath.Join(root, c.linker) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestAdviceSuitsTheSystem(t *testing.T) {
	install(t, nil)
	installers := map[system]string{"linux": "apt-get install", "darwin": "brew install", "windows": "winget install"}
	for s := range installers {
		_, err := s.find()
		for other, installer := range installers {
			if !errors.Is(err, ErrNoToolchain) || strings.Contains(err.Error(), installer) != (other == s) {
				t.Errorf("on %s, looking for %q: got %v", s, installer, err)
			}
		}
	}
}
