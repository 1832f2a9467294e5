package vk

import (
	"errors"
	"time"
	"unsafe"
)

// Commands is a command buffer with all that belongs to it alone. Once recorded, it is submitted any number of times, each after
// the last has been waited for. It is not safe for concurrent use.
type Commands struct {
	device                                   *Device
	pool, buffer, descriptors, fence, stamps uintptr
	room                                     Room // in descriptors
	bound                                    *Pipeline
}

// Room is what the dispatches of a Commands will bind, in all. Each set may also have one uniform buffer.
type Room struct{ Sets, StorageBuffers int }

// NewCommands returns an empty command buffer.
func (d *Device) NewCommands() (*Commands, error) {
	c := &Commands{device: d}
	err := create(d, "vkCreateFence", &fenceCreateInfo{sType: 8}, &c.fence)
	if err == nil {
		err = create(d, "vkCreateCommandPool", &commandPoolCreateInfo{sType: 39, queueFamilyIndex: d.family}, &c.pool)
	}
	if err == nil {
		info := commandBufferAllocateInfo{sType: 40, commandPool: c.pool, commandBufferCount: 1}
		err = d.try("vkAllocateCommandBuffers", d.handle, uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&c.buffer)))
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Begin starts a recording. It replaces any earlier one, which the device must have finished with, and reuses its memory.
// After an error, c can only be closed.
func (c *Commands) Begin(room Room) error {
	d := c.device
	if err := d.try("vkResetCommandPool", d.handle, c.pool, 0); err != nil {
		return err
	}
	if err := c.makeRoom(room); err != nil {
		return err
	}
	c.bound = nil
	return d.try("vkBeginCommandBuffer", c.buffer, uintptr(unsafe.Pointer(&commandBufferBeginInfo{sType: 42})))
}

// makeRoom frees the descriptor sets, and replaces their pool if it is too small.
func (c *Commands) makeRoom(room Room) error {
	d := c.device
	switch {
	case room.Sets == 0:
		return nil
	case room.Sets <= c.room.Sets && room.StorageBuffers <= c.room.StorageBuffers:
		return d.try("vkResetDescriptorPool", d.handle, c.descriptors, 0)
	}
	d.destroy("vkDestroyDescriptorPool", c.descriptors)
	c.room = Room{max(room.Sets, c.room.Sets), max(room.StorageBuffers, c.room.StorageBuffers, 1)}
	sizes := []descriptorPoolSize{
		{kind: uint32(StorageBuffer), descriptorCount: uint32(c.room.StorageBuffers)},
		{kind: uint32(UniformBuffer), descriptorCount: uint32(c.room.Sets)},
	}
	info := descriptorPoolCreateInfo{sType: 33, maxSets: uint32(c.room.Sets), poolSizeCount: 2, pPoolSizes: &sizes[0]}
	return create(d, "vkCreateDescriptorPool", &info, &c.descriptors)
}

// Close destroys commands that the device has finished with.
func (c *Commands) Close() {
	c.device.destroy("vkDestroyCommandPool", c.pool)
	c.device.destroy("vkDestroyDescriptorPool", c.descriptors)
	c.device.destroy("vkDestroyFence", c.fence)
	c.device.destroy("vkDestroyQueryPool", c.stamps)
}

const bindPointCompute = 1

// Dispatch records a row of workgroups.
func (c *Commands) Dispatch(p *Pipeline, bindings []Range, pushed []uint32, groups int) error {
	i := c.device.instance
	if c.bound != p {
		c.bound = p
		i.call("vkCmdBindPipeline", c.buffer, bindPointCompute, p.handle)
	}
	if len(bindings) > 0 {
		set, err := c.describe(p, bindings)
		if err != nil {
			return err
		}
		i.call("vkCmdBindDescriptorSets", c.buffer, bindPointCompute, p.layout, 0, 1, uintptr(unsafe.Pointer(&set)), 0, 0)
	}
	if len(pushed) > 0 {
		i.call("vkCmdPushConstants", c.buffer, p.layout, stageCompute, 0, uintptr(4*len(pushed)), uintptr(unsafe.Pointer(&pushed[0])))
	}
	i.call("vkCmdDispatch", c.buffer, uintptr(groups), 1, 1)
	return nil
}

func (c *Commands) describe(p *Pipeline, bindings []Range) (set uintptr, err error) {
	d := c.device
	info := descriptorSetAllocateInfo{sType: 34, descriptorPool: c.descriptors, descriptorSetCount: 1, pSetLayouts: &p.setLayout}
	if err := d.try("vkAllocateDescriptorSets", d.handle, uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&set))); err != nil {
		return 0, err
	}
	writes := make([]writeDescriptorSet, len(bindings))
	for i, r := range bindings {
		writes[i] = writeDescriptorSet{
			sType: 35, dstSet: set, dstBinding: uint32(i), descriptorCount: 1, descriptorType: uint32(p.bindings[i]),
			pBufferInfo: &descriptorBufferInfo{buffer: r.Block.buffer, offset: uint64(r.Offset), length: uint64(r.Size)},
		}
	}
	d.instance.call("vkUpdateDescriptorSets", d.handle, uintptr(len(writes)), uintptr(unsafe.Pointer(&writes[0])), 0, 0)
	return set, nil
}

// Copy records a copy of as much as dst holds.
func (c *Commands) Copy(dst, src Range) {
	region := bufferCopy{srcOffset: uint64(src.Offset), dstOffset: uint64(dst.Offset), size: uint64(dst.Size)}
	c.device.instance.call("vkCmdCopyBuffer", c.buffer, src.Block.buffer, dst.Block.buffer, 1, uintptr(unsafe.Pointer(&region)))
}

// The stages of a pipeline, and the accesses that they make.
const (
	stagesOfWork = 0x800 | 0x1000 // shaders and copies
	stageBottom  = 0x2000
	stageHost    = 0x4000

	accessReads    = 0x20 | 0x800
	accessWrites   = 0x40 | 0x1000
	accessHostRead = 0x2000
)

// Barrier makes the work that follows wait for, and see, all that comes before it in the queue.
func (c *Commands) Barrier() { c.barrier(stagesOfWork, accessReads|accessWrites) }

func (c *Commands) barrier(stages uintptr, accesses uint32) {
	barrier := memoryBarrier{sType: 46, srcAccessMask: accessWrites, dstAccessMask: accesses}
	c.device.instance.call("vkCmdPipelineBarrier", c.buffer, stagesOfWork, stages, 0, 1, uintptr(unsafe.Pointer(&barrier)), 0, 0, 0, 0)
}

// StartClock records a timestamp, and has End record another, for Elapsed.
func (c *Commands) StartClock() error {
	const timestamps = 2
	if c.device.stampBits == 0 {
		return errors.New("the device's queue has no timestamps")
	}
	if err := create(c.device, "vkCreateQueryPool", &queryPoolCreateInfo{sType: 11, queryType: timestamps, queryCount: 2}, &c.stamps); err != nil {
		return err
	}
	c.device.instance.call("vkCmdResetQueryPool", c.buffer, c.stamps, 0, 2)
	c.device.instance.call("vkCmdWriteTimestamp", c.buffer, stageBottom, c.stamps, 0)
	return nil
}

// End ends the recording. After each Wait, the host sees what the commands wrote.
func (c *Commands) End() error {
	if c.stamps != 0 {
		c.device.instance.call("vkCmdWriteTimestamp", c.buffer, stageBottom, c.stamps, 1)
	}
	c.barrier(stageHost, accessHostRead)
	return c.device.try("vkEndCommandBuffer", c.buffer)
}

// Submit puts the commands in the queue.
func (c *Commands) Submit() error {
	d := c.device
	info := submitInfo{sType: 4, commandBufferCount: 1, pCommandBuffers: &c.buffer}
	d.submitting.Lock()
	defer d.submitting.Unlock()
	err := d.try("vkQueueSubmit", d.queue, 1, uintptr(unsafe.Pointer(&info)), c.fence)
	if errors.Is(err, ErrDeviceLost) {
		d.instance.call("vkQueueWaitIdle", d.queue) // Such a submission counts as pending until it is waited for.
	}
	return err
}

// Wait returns when the submitted commands have run.
func (c *Commands) Wait() error {
	const forever = ^uintptr(0)
	d := c.device
	if err := d.try("vkWaitForFences", d.handle, 1, uintptr(unsafe.Pointer(&c.fence)), 1, forever); err != nil {
		return err
	}
	return d.try("vkResetFences", d.handle, 1, uintptr(unsafe.Pointer(&c.fence)))
}

// Elapsed returns the time from StartClock to End, in commands that have been waited for.
func (c *Commands) Elapsed() (time.Duration, error) {
	const wideAndWait = 0x1 | 0x2
	d := c.device
	var stamps [2]uint64
	err := d.try("vkGetQueryPoolResults", d.handle, c.stamps, 0, 2, unsafe.Sizeof(stamps), uintptr(unsafe.Pointer(&stamps)), 8, wideAndWait)
	ticks := (stamps[1] - stamps[0]) & (1<<d.stampBits - 1)
	return time.Duration(float64(ticks) * float64(d.stampTick)), err
}
