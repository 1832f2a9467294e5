package cuda

import (
	"errors"

	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/format/errkind"
	"github.com/tenon/tenon/internal/runtime/gpu"
)

// A launcher gives one stream's runs of dispatches to the driver. Its methods need the context to be current.
type launcher struct {
	kernels []kernel
	graphs  gpu.Replays[handle]

	// The driver copies a kernel's parameters through an array of pointers to them.
	params   [format.MaxCUDAParams]uint64
	pointers [format.MaxCUDAParams]*uint64
}

const (
	// maxBlocks fills any GPU many times over, and keeps a kernel's stride well within 32 bits.
	maxBlocks = 1 << 16
	// shortestGraph is the fewest kernels that are worth a graph, whose launch costs more than one kernel's.
	shortestGraph = 3
	keptGraphs    = 128
)

func newLauncher(kernels []kernel) *launcher {
	l := &launcher{kernels: kernels, graphs: gpu.Replays[handle]{Limit: keptGraphs, Discard: func(exec *handle) {
		if *exec != 0 {
			cu.GraphExecDestroy(*exec) // The driver lets a launch that is under way finish.
		}
	}}}
	for i := range l.pointers {
		l.pointers[i] = &l.params[i]
	}
	return l
}

// describe returns the launch of a dispatch, which holds until the next call.
func (l *launcher) describe(c *gpu.Command) kernelNodeParams {
	for i := range c.Buffers {
		l.params[i] = uint64(addressOf(&c.Buffers[i]))
	}
	for i, size := range c.Sizes {
		l.params[len(c.Buffers)+i] = uint64(size)
	}
	k := l.kernels[c.Kernel]
	return kernelNodeParams{
		function: k.function, kernelParams: &l.pointers[0],
		gridDimX: uint32(min(max(c.Work, 1), maxBlocks)), gridDimY: 1, gridDimZ: 1, blockDimX: k.threads, blockDimY: 1, blockDimZ: 1,
	}
}

// launch queues a run kernel by kernel.
func (l *launcher) launch(run *gpu.Run, stream handle) error {
	for c := range run.All() {
		p := l.describe(c)
		if err := cu.LaunchKernel(p.function, p.gridDimX, 1, 1, p.blockDimX, 1, 1, 0, stream, p.kernelParams, nil).check("launching a CUDA kernel"); err != nil {
			return err
		}
	}
	return nil
}

// replay queues a run as one graph, if it has been seen before. A graph costs more to make than its kernels do to launch,
// and a run whose sizes change with every call would never use it again.
func (l *launcher) replay(run *gpu.Run, stream handle) error {
	if run.Len() < shortestGraph {
		return l.launch(run, stream)
	}
	exec, times := l.graphs.Find(run)
	if times == 0 {
		return l.launch(run, stream)
	}
	if *exec == 0 {
		made, err := l.instantiate(run)
		if errors.Is(err, errkind.ErrOutOfMemory) {
			return l.launch(run, stream)
		} else if err != nil {
			return err
		}
		*exec = made
	}
	return cu.GraphLaunch(*exec, stream).check("launching a CUDA graph")
}

// instantiate makes a graph in which each kernel follows the one before. It is built node by node, since capturing a
// stream would forbid some calls to other threads.
func (l *launcher) instantiate(run *gpu.Run) (exec handle, err error) {
	const doing = "making a CUDA graph"
	var graph handle
	if err := cu.GraphCreate(&graph, 0).check(doing); err != nil {
		return 0, err
	}
	defer cu.GraphDestroy(graph)
	var after *handle
	var count uintptr
	for c := range run.All() {
		node, params := new(handle), l.describe(c)
		if err := cu.GraphAddKernelNode_v2(node, graph, after, count, &params).check(doing); err != nil {
			return 0, err
		}
		after, count = node, 1
	}
	err = cu.GraphInstantiateWithFlags(&exec, graph, 0).check(doing)
	return exec, err
}
