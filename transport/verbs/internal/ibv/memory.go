//go:build verbs

package ibv

/*
#include <infiniband/verbs.h>

static struct ibv_mr *reg_mr(struct ibv_pd *pd, uint64_t address, size_t length, unsigned access) {
	return ibv_reg_mr(pd, (void *)(uintptr_t)address, length, access);
}
*/
import "C"

import (
	"runtime"
	"unsafe"
)

// Access is a set of rights to memory. The device may always read what is registered.
type Access uint

// The rights. RemoteWrite needs LocalWrite in its region.
const (
	LocalWrite  Access = C.IBV_ACCESS_LOCAL_WRITE
	RemoteRead  Access = C.IBV_ACCESS_REMOTE_READ
	RemoteWrite Access = C.IBV_ACCESS_REMOTE_WRITE
	BindWindows Access = C.IBV_ACCESS_MW_BIND
)

func address(memory []byte) C.uint64_t {
	return C.uint64_t(uintptr(unsafe.Pointer(unsafe.SliceData(memory))))
}

// Region is registered memory. Neither the kernel nor the garbage collector moves or frees it.
type Region struct {
	mr     *C.struct_ibv_mr
	pinner runtime.Pinner
}

// Register lets the device reach memory, which is not empty.
func (d *Device) Register(memory []byte, access Access) (*Region, error) {
	r := new(Region)
	r.pinner.Pin(&memory[0])
	var errno error
	if r.mr, errno = C.reg_mr(d.domain, address(memory), C.size_t(len(memory)), C.unsigned(access)); r.mr == nil {
		r.pinner.Unpin()
		return nil, failure("ibv_reg_mr", errno)
	}
	return r, nil
}

// Key is what a peer needs to reach the region.
func (r *Region) Key() uint32 { return uint32(r.mr.rkey) }

// Close ends the device's access. It comes after that of the region's windows.
func (r *Region) Close() error {
	defer r.pinner.Unpin()
	return status("ibv_dereg_mr", C.ibv_dereg_mr(r.mr))
}

// Window is a right of peers to a part of a region. It is of type 1, so any queue pair of the
// device honours it, whichever bound it.
type Window struct{ mw *C.struct_ibv_mw }

// NewWindow returns a window that is not bound.
func (d *Device) NewWindow() (*Window, error) {
	mw, errno := C.ibv_alloc_mw(d.domain, C.IBV_MW_TYPE_1)
	if mw == nil {
		return nil, failure("ibv_alloc_mw", errno)
	}
	return &Window{mw}, nil
}

// Bind posts the binding of a window. Its key may be given out after the completion.
func (q *QueuePair) Bind(w *Window, part Local, access Access) error {
	bind := C.struct_ibv_mw_bind{bind_info: C.struct_ibv_mw_bind_info{
		mr: part.Region.mr, addr: address(part.Bytes), length: C.uint64_t(len(part.Bytes)), mw_access_flags: C.uint(access),
	}}
	return status("ibv_bind_mw", C.ibv_bind_mw(q.qp, w.mw, &bind))
}

// Key is what a peer needs to reach the window.
func (w *Window) Key() uint32 { return uint32(w.mw.rkey) }

// Close ends the peers' access.
func (w *Window) Close() error { return status("ibv_dealloc_mw", C.ibv_dealloc_mw(w.mw)) }
