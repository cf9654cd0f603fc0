//go:build verbs

// Package ibv binds the part of libibverbs that the transport uses. It holds all the cgo, and no policy.
package ibv

/*
#cgo LDFLAGS: -libverbs
#include <arpa/inet.h>
#include <infiniband/verbs.h>

// cgo can neither expand a macro nor name a member of a union.
static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr) {
	return ibv_query_port(context, port, attr);
}

static int query_pkey(struct ibv_context *context, uint8_t port, int index) {
	__be16 key;
	return ibv_query_pkey(context, port, index, &key) ? -1 : ntohs(key);
}

static int event_port(struct ibv_async_event *event) { return event->element.port_num; }
*/
import "C"

import (
	"errors"
	"fmt"
	"syscall"
	"unsafe"
)

// status is the error of a call that returns an errno.
func status(call string, errno C.int) error {
	if errno == 0 {
		return nil
	}
	return fmt.Errorf("%s: %w", call, syscall.Errno(max(errno, -errno)))
}

// failure is the error of a call that has returned NULL, and may have set errno.
func failure(call string, errno error) error {
	if errno == nil {
		return errors.New(call + " failed")
	}
	return fmt.Errorf("%s: %w", call, errno)
}

// Device is an open adapter with one protection domain.
type Device struct {
	Name string
	// Ports are numbered from 1.
	Ports int
	// Windows is set if memory windows can be bound.
	Windows bool
	// Reads is how many RDMA reads a queue pair can both make and serve at once.
	Reads int
	// MaxCompletions is the most that a completion queue holds.
	MaxCompletions int

	context *C.struct_ibv_context
	domain  *C.struct_ibv_pd
}

// OpenEach tries to open every device of this host, and hands over each with its error.
func OpenEach(opened func(name string, d *Device, err error)) error {
	var n C.int
	list, errno := C.ibv_get_device_list(&n)
	if list == nil {
		return failure("ibv_get_device_list", errno)
	}
	defer C.ibv_free_device_list(list)
	for _, device := range unsafe.Slice(list, n) {
		name := C.GoString(C.ibv_get_device_name(device))
		d, err := open(name, device)
		opened(name, d, err)
	}
	return nil
}

func open(name string, device *C.struct_ibv_device) (*Device, error) {
	context, errno := C.ibv_open_device(device)
	if context == nil {
		return nil, failure("ibv_open_device", errno)
	}
	d := &Device{Name: name, context: context}
	if d.domain, errno = C.ibv_alloc_pd(context); d.domain == nil {
		return nil, errors.Join(failure("ibv_alloc_pd", errno), d.Close())
	}
	var attr C.struct_ibv_device_attr
	if err := errors.Join(
		status("ibv_query_device", C.ibv_query_device(context, &attr)),
		syscall.SetNonblock(d.EventFD(), true),
	); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	d.Ports, d.MaxCompletions = int(attr.phys_port_cnt), int(attr.max_cqe)
	d.Windows = attr.max_mw > 0 && attr.device_cap_flags&C.IBV_DEVICE_MEM_WINDOW != 0
	d.Reads = int(max(min(attr.max_qp_rd_atom, attr.max_qp_init_rd_atom), 0))
	return d, nil
}

// Close comes after everything that was made on the device is gone.
func (d *Device) Close() (err error) {
	if d.domain != nil {
		err = status("ibv_dealloc_pd", C.ibv_dealloc_pd(d.domain))
	}
	if failed, errno := C.ibv_close_device(d.context); failed != 0 {
		err = errors.Join(err, failure("ibv_close_device", errno))
	}
	return err
}

// Port is the state of a port at one moment.
type Port struct {
	Active bool
	State  string
	// Ethernet is set for RoCE, and clear for InfiniBand.
	Ethernet bool
	// Global is set if every packet needs a global route header.
	Global bool
	LID    uint16
	// MTU is an enum ibv_mtu, in which a smaller value is a smaller size.
	MTU        uint8
	MaxMessage int
	GIDs       []GID
}

// GID is an entry of a port's table of addresses.
type GID struct {
	Index  uint8
	Value  [16]byte
	RoCEv2 bool
	// Interface is the index of its network interface, or 0.
	Interface int
}

// Port queries a port. It lists the GIDs only of one that is active.
func (d *Device) Port(number int) (Port, error) {
	// A route names its source by an index of eight bits.
	const maxGIDs = 256
	var attr C.struct_ibv_port_attr
	if err := status("ibv_query_port", C.query_port(d.context, C.uint8_t(number), &attr)); err != nil {
		return Port{}, err
	}
	p := Port{
		Active: attr.state == C.IBV_PORT_ACTIVE, State: C.GoString(C.ibv_port_state_str(attr.state)),
		Ethernet: attr.link_layer == C.IBV_LINK_LAYER_ETHERNET, Global: attr.flags&C.IBV_QPF_GRH_REQUIRED != 0,
		LID: uint16(attr.lid), MTU: uint8(attr.active_mtu), MaxMessage: int(attr.max_msg_sz),
	}
	if !p.Active {
		return p, nil
	}
	// The table is that of the whole device, and the call fails unless all of it fits.
	entries := make([]C.struct_ibv_gid_entry, d.Ports*max(int(attr.gid_tbl_len), maxGIDs))
	n := C.ibv_query_gid_table(d.context, &entries[0], C.size_t(len(entries)), 0)
	if n < 0 {
		return Port{}, status("ibv_query_gid_table", C.int(n))
	}
	for _, e := range entries[:n] {
		if int(e.port_num) == number && e.gid_index < maxGIDs {
			p.GIDs = append(p.GIDs, GID{
				Index: uint8(e.gid_index), Value: e.gid, RoCEv2: e.gid_type == C.IBV_GID_TYPE_ROCE_V2, Interface: int(e.ndev_ifindex),
			})
		}
	}
	return p, nil
}

// PKeys reads a port's table of partition keys.
func (d *Device) PKeys(number int) ([]uint16, error) {
	var attr C.struct_ibv_port_attr
	if err := status("ibv_query_port", C.query_port(d.context, C.uint8_t(number), &attr)); err != nil {
		return nil, err
	}
	keys := make([]uint16, attr.pkey_tbl_len)
	for i := range keys {
		key, errno := C.query_pkey(d.context, C.uint8_t(number), C.int(i))
		if key < 0 {
			return nil, failure("ibv_query_pkey", errno)
		}
		keys[i] = uint16(key)
	}
	return keys, nil
}

// Event is an asynchronous event.
type Event struct {
	Name string
	// Severs is set if the queue pairs on Port no longer work. Port 0 stands for all.
	Severs bool
	Port   int
}

// EventFD is readable while NextEvent has something to return.
func (d *Device) EventFD() int { return int(d.context.async_fd) }

// NextEvent takes and acknowledges an event, if there is one.
func (d *Device) NextEvent() (Event, bool) {
	var raw C.struct_ibv_async_event
	if C.ibv_get_async_event(d.context, &raw) != 0 {
		return Event{}, false
	}
	defer C.ibv_ack_async_event(&raw)
	event := Event{Name: C.GoString(C.ibv_event_type_str(raw.event_type))}
	switch raw.event_type {
	case C.IBV_EVENT_PORT_ERR, C.IBV_EVENT_LID_CHANGE:
		event.Severs, event.Port = true, int(C.event_port(&raw))
	case C.IBV_EVENT_DEVICE_FATAL:
		event.Severs = true
	}
	return event, true
}
