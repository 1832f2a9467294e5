package tensorfile

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/runtime/mem"
)

// A .npz file is a zip archive of .npy files.

const zipMagic = "PK\x03\x04"

// unnamed matches what numpy.savez calls the arrays that it is given without names.
var unnamed = regexp.MustCompile(`^arr_\d+$`)

// arrays returns the members of an archive that are arrays, and their names.
func arrays(archive *zip.Reader) (members []*zip.File, names []string) {
	for _, member := range archive.File {
		if name, ok := strings.CutSuffix(member.Name, ".npy"); ok {
			members, names = append(members, member), append(names, name)
		}
	}
	return members, names
}

// Expand returns the inputs that [NAME=]VALUE stands for. That is one, except for a .npz file without a name, which
// gives each of its arrays under the array's own.
func Expand(text string) []Input {
	var whole Input
	whole.Name, whole.Value = Split(text)
	plain := isPlainFile(whole.Value)
	if !plain && !isLiteral(whole.Value) {
		whole.piped = &pipedValue{}
	}
	if whole.Name != "" || !plain {
		return []Input{whole}
	}
	archive, err := zip.OpenReader(whole.Value)
	if err != nil {
		return []Input{whole} // Read says what is wrong, if anything is.
	}
	defer archive.Close()
	_, names := arrays(&archive.Reader)
	if len(names) == 0 {
		return []Input{whole}
	}
	inputs := make([]Input, len(names))
	for i, name := range names {
		if inputs[i] = (Input{Value: whole.Value, Array: name}); !unnamed.MatchString(name) {
			inputs[i].Name = name
		}
	}
	return inputs
}

// extractNPY returns the .npy file of the array with the given name, or of the archive's only one.
func extractNPY(file []byte, name string) ([]byte, error) {
	archive, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, fmt.Errorf("it is a zip archive that is cut short or damaged: %w", err)
	}
	members, names := arrays(archive)
	i := slices.Index(names, name)
	switch {
	case len(names) == 0:
		return nil, errors.New("it is a zip archive with no .npy file in it: save the arrays with numpy.savez")
	case len(names) == 1:
		i = 0
	case i < 0:
		return nil, fmt.Errorf("it has no array %q: its arrays are %q", name, names)
	}
	// The reader holds a member to the size that it declares, and the buffer grows only as data arrives.
	if size := members[i].UncompressedSize64; size > uint64(mem.Usable().Bytes/4) {
		return nil, fmt.Errorf("its array %q unpacks to %d bytes, too large for this machine's memory", names[i], size)
	}
	r, err := members[i].Open()
	if err == nil {
		defer r.Close()
		file, err = io.ReadAll(r)
	}
	if err != nil {
		return nil, fmt.Errorf("its array %q is damaged: %w", names[i], err)
	}
	return file, nil
}
