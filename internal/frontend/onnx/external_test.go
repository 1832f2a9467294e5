package onnx

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestExternalDataInACacheOfLinks(t *testing.T) {
	root := t.TempDir()
	t.Chdir(root)
	errs := []error{os.MkdirAll("blobs", 0o755), os.MkdirAll("snapshots/main", 0o755), os.MkdirAll("blobs2", 0o755)}
	for _, name := range []string{"blobs/model", "blobs/data", "blobs2/data", "secret", "snapshots/main/beside", "snapshots/main/plain.onnx"} {
		errs = append(errs, os.WriteFile(name, []byte(name), 0o644))
	}
	for link, target := range map[string]string{
		"model.onnx": "../../blobs/model", "linked": "../../blobs/data", "absolute": filepath.Join(root, "blobs/data"),
		"escapes": "../../secret", "sibling": "../../blobs2/data", "up": "../..",
	} {
		errs = append(errs, os.Symlink(target, filepath.Join("snapshots/main", link)))
	}
	if err := errors.Join(append(errs, os.Symlink("../secret", "blobs/onward"))...); err != nil {
		t.Fatal(err)
	}
	outside := errOutside.Error()
	for _, c := range []struct{ model, location, want string }{
		{"model.onnx", "linked", "blobs/data"},
		{"model.onnx", "absolute", "blobs/data"},
		{"model.onnx", "data", "blobs/data"},
		{"model.onnx", "beside", "snapshots/main/beside"},
		{"model.onnx", "escapes", outside},
		{"model.onnx", "sibling", outside},
		{"model.onnx", "onward", outside},
		{"model.onnx", "up/secret", outside},
		{"model.onnx", "../../blobs/data", outside},
		{"plain.onnx", "linked", outside},
	} {
		for _, folder := range []string{"snapshots/main", filepath.Join(root, "snapshots/main")} {
			var content []byte
			f, err := OpenExternal(filepath.Join(folder, c.model), c.location)
			if err == nil {
				content, err = io.ReadAll(f)
				err = errors.Join(err, f.Close())
			}
			if string(content) != c.want && (err == nil || !strings.Contains(err.Error(), c.want) || c.want != outside) {
				t.Errorf("%s of %s in %s: got %q, %v; want %s", c.location, c.model, folder, content, err, c.want)
			}
		}
	}
}
