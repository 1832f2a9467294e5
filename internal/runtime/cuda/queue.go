package cuda

import "github.com/tenon/tenon/internal/runtime/mem"

// A queue is a CUDA stream, with the pinned memory through which it copies to and from the host. Go's memory is never
// given to the driver, which would use it after the call had returned. The methods need the context to be current.
type queue struct {
	handle  handle
	staging []byte
	staged  int // bytes of it that queued copies use
	reads   []read
	busy    bool // something has been queued since the last wait
}

// A read is a download that is on its way.
type read struct{ host, staged []byte }

// The host fills one piece of staging while the device fetches the piece before.
const stagingSize, pieceSize = 8 << 20, 1 << 20

func newQueue() (*queue, error) {
	q := new(queue)
	err := cu.StreamCreate(&q.handle, streamNonBlocking).check("creating a CUDA stream")
	if err != nil {
		return nil, err
	}
	if q.staging, err = allocPinned(stagingSize); err != nil {
		cu.StreamDestroy_v2(q.handle)
		return nil, err
	}
	return q, nil
}

// close needs the queue to be idle.
func (q *queue) close() {
	cu.StreamDestroy_v2(q.handle)
	cu.MemFreeHost(&q.staging[0])
}

// stream returns the handle for a call that queues work.
func (q *queue) stream() handle {
	q.busy = true
	return q.handle
}

// inPieces gives f each piece of host, with its offset and with as much staging.
func (q *queue) inPieces(host []byte, f func(piece, staged []byte, offset address) result) error {
	for offset := 0; offset < len(host); offset += pieceSize {
		piece := host[offset:min(offset+pieceSize, len(host))]
		if q.staged+len(piece) > stagingSize {
			if err := q.wait(); err != nil {
				return err
			}
		}
		staged := q.staging[q.staged:][:len(piece)]
		q.staged += mem.RoundUp(len(piece), 64)
		if err := f(piece, staged, address(offset)).check("copying between the host and a CUDA device"); err != nil {
			return err
		}
	}
	return nil
}

// upload is done with host when it returns.
func (q *queue) upload(dst address, host []byte) error {
	return q.inPieces(host, func(piece, staged []byte, offset address) result {
		copy(staged, piece)
		return cu.MemcpyHtoDAsync_v2(dst+offset, &staged[0], uintptr(len(staged)), q.stream())
	})
}

// download fills host by the next wait.
func (q *queue) download(host []byte, src address) error {
	return q.inPieces(host, func(piece, staged []byte, offset address) result {
		q.reads = append(q.reads, read{piece, staged})
		return cu.MemcpyDtoHAsync_v2(&staged[0], src+offset, uintptr(len(staged)), q.stream())
	})
}

func (q *queue) wait() error {
	if !q.busy {
		return nil
	}
	err := cu.StreamSynchronize(q.handle).check("running on a CUDA device")
	if err == nil {
		for _, r := range q.reads {
			copy(r.host, r.staged)
		}
	}
	q.dropReads()
	q.staged, q.busy = 0, false
	return err
}

func (q *queue) dropReads() {
	clear(q.reads)
	q.reads = q.reads[:0]
}
