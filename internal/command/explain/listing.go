package explain

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tenon/tenon/internal/format"
)

// maxLines of each kernel's code keep the page of a large model to some megabytes.
const maxLines = 3000

// A reader makes a target's executables readable.
type reader struct {
	command []string       // that prints a file, or nil if it is text already
	heading *regexp.Regexp // that starts each kernel and gives its name, or nil if they cannot be told apart
}

var readers = map[string]reader{
	"cpu":    {[]string{"objdump", "--disassemble", "--no-show-raw-insn"}, regexp.MustCompile(`(?m)^[0-9a-f]+ <(\w+)>:$`)},
	"vulkan": {[]string{"spirv-dis"}, nil},
	"cuda":   {nil, regexp.MustCompile(`(?m)^\.visible \.entry (\w+)`)},
}

// listings returns the code of each of p's kernels, in one of its variants, which may be nil.
// Where a disassembler fails, its complaint stands in for the code.
func listings(ctx context.Context, p *format.Program, v *format.Variant) (variant string, code map[string]string) {
	if v == nil {
		return "", nil
	}
	r, code := readers[p.Target], map[string]string{}
	for _, e := range v.Executables {
		text, err := r.read(ctx, e.Code)
		if err != nil {
			text = fmt.Sprintf("Showing this code needs %s: %v", r.command[0], err)
		}
		for _, k := range e.Kernels {
			code[p.Kernels[k].Name] = shorten(text)
		}
		if r.heading == nil {
			continue
		}
		headings := append(r.heading.FindAllStringSubmatchIndex(text, -1), []int{len(text)})
		for i, h := range headings[:len(headings)-1] {
			code[text[h[2]:h[3]]] = shorten(text[h[0]:headings[i+1][0]])
		}
	}
	return v.Name, code
}

func (r reader) read(ctx context.Context, code []byte) (string, error) {
	if r.command == nil {
		return string(code), nil
	}
	dir, err := os.MkdirTemp("", "tenon-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "code")
	if err := os.WriteFile(path, code, 0o600); err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, r.command[0], r.command[1:]...)
	cmd.Args = append(cmd.Args, path)
	text, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w\n%s", err, text)
	}
	return string(text), nil
}

func shorten(text string) string {
	lines := strings.SplitN(text, "\n", maxLines+1)
	if len(lines) > maxLines {
		lines[maxLines] = "… 'tenon inspect --extract' writes the rest"
	}
	return strings.Join(lines, "\n")
}
