package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func writing(text string, result error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return errors.Join(err, result)
	}
}

func TestFailureLeavesTheOldFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	if err := Write(path, writing("old", nil)); err != nil {
		t.Fatal(err)
	}
	if err := Write(path, writing(strings.Repeat("new", 1<<20), io.ErrShortWrite)); !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("got %v", err)
	}
	content, _ := os.ReadFile(path)
	if entries, _ := os.ReadDir(dir); string(content) != "old" || len(entries) != 1 {
		t.Errorf("the file holds %.10q, among %v", content, entries)
	}
}

func TestWritesThroughALink(t *testing.T) {
	path, link := filepath.Join(t.TempDir(), "file"), filepath.Join(t.TempDir(), "link")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Symlink(path, link), Write(link, writing("new", nil))); err != nil {
		t.Fatal(err)
	}
	content, _ := os.ReadFile(path)
	if info, _ := os.Stat(path); string(content) != "new" || info.Mode() != 0o600 {
		t.Errorf("the file holds %q, with mode %v", content, info.Mode())
	}
}

func TestErrorNamesThePath(t *testing.T) {
	path := filepath.Join(t.TempDir(), "missing", "file")
	if err := Write(path, writing("", nil)); err == nil || !strings.HasPrefix(err.Error(), "write "+path+": ") {
		t.Errorf("got %v", err)
	}
}

func TestAbandon(t *testing.T) {
	folder := t.TempDir()
	err := Write(filepath.Join(folder, "file"), func(io.Writer) error {
		Abandon()
		if left, _ := os.ReadDir(folder); len(left) > 0 {
			t.Errorf("%v is left", left)
		}
		return nil
	})
	if err == nil {
		t.Error("an abandoned file was written")
	}
}
