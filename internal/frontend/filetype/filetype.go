// Package filetype recognises what is often found under the name of a model, its weights or a tensor, so that an
// error can say what the file is and not how it failed to parse.
package filetype

import (
	"bytes"
	"cmp"
	"errors"
)

// HeadSize is how much of a file's start is looked at.
const HeadSize = 4096

// A mark is the bytes that a kind of file has at an offset.
type mark struct {
	offset      int
	bytes, what string
}

const (
	webPage = "a web page: download the raw file"
	export  = ": export the model to ONNX or StableHLO"
	pickle  = "a Python pickle, as PyTorch's older checkpoints are: export the model with torch.onnx.export"
)

// downloads are texts that arrive in place of a file, in lower case.
var downloads = []mark{
	{0, "version https://git-lfs", "a Git LFS pointer: fetch the file itself with 'git lfs pull'"},
	{0, "<!doctype html", webPage},
	{0, "<html", webPage},
	{0, "<!-- saved from", webPage},
	{0, "<?xml", "XML, such as a server's error page: download the raw file"},
}

var others = []mark{
	{0, "PK\x03\x04", "a zip archive, as Keras checkpoints are: unpack it, or export the model to ONNX or StableHLO"},
	{0, "\x80\x02", pickle},
	{0, "\x80\x03", pickle},
	{0, "\x80\x04", pickle},
	{0, "\x80\x05", pickle},
	{0, "\x1f\x8b", "compressed with gzip: unpack it"},
	{0, "\x89HDF", "an HDF5 file, as Keras checkpoints are" + export},
	{0, "GGUF", "a GGUF file" + export},
	{4, "TFL3", "a TensorFlow Lite model" + export},
	{4, "ORTM", "a model in ONNX Runtime's own format: give the .onnx file that it was made from"},
	{4, "\x00\x00\x00\x00{\"", "a safetensors file, which holds weights and no graph" + export},
	{0, "\x93NUMPY", "a NumPy array: give it with --input"},
}

func find(head []byte, marks []mark) error {
	for _, m := range marks {
		if bytes.HasPrefix(head[min(m.offset, len(head)):], []byte(m.bytes)) {
			return errors.New(m.what)
		}
	}
	return nil
}

// Download says what a download that went wrong has left, in words that follow "it is", or returns nil. Any bytes
// may be given, such as raw weights.
func Download(file []byte) error {
	text := bytes.TrimLeft(file[:min(len(file), HeadSize)], "\ufeff \t\r\n")
	return find(bytes.ToLower(text), downloads)
}

// Checkpoint is like Download, for a PyTorch checkpoint. That is a zip archive whose first member is a pickle.
func Checkpoint(file []byte) error {
	if bytes.HasPrefix(file, []byte("PK\x03\x04")) && bytes.Contains(file[:min(len(file), HeadSize)], []byte("/data.pkl")) {
		return errors.New("a PyTorch checkpoint: export a model with torch.onnx.export, and save a tensor with numpy.save")
	}
	return nil
}

// Model is like Download, for all that is mistaken for a model.
func Model(file []byte) error { return cmp.Or(Download(file), Checkpoint(file), find(file, others)) }
