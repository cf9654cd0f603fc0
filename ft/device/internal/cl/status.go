package cl

import (
	"errors"
	"fmt"

	"github.com/muster-ft/muster/internal/host/accel"
)

// status is one of OpenCL's error codes.
type status int32

const (
	deviceNotFound    status = -1
	allocationFailure status = -4
	outOfResources    status = -5
	outOfHostMemory   status = -6
	invalidBufferSize status = -61
	platformNotFound  status = -1001
)

var statusNames = map[status]string{
	deviceNotFound:    "CL_DEVICE_NOT_FOUND",
	-2:                "CL_DEVICE_NOT_AVAILABLE",
	allocationFailure: "CL_MEM_OBJECT_ALLOCATION_FAILURE",
	outOfResources:    "CL_OUT_OF_RESOURCES",
	outOfHostMemory:   "CL_OUT_OF_HOST_MEMORY",
	-8:                "CL_MEM_COPY_OVERLAP",
	-12:               "CL_MAP_FAILURE",
	-13:               "CL_MISALIGNED_SUB_BUFFER_OFFSET",
	-14:               "CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST",
	-30:               "CL_INVALID_VALUE",
	-32:               "CL_INVALID_PLATFORM",
	-33:               "CL_INVALID_DEVICE",
	-34:               "CL_INVALID_CONTEXT",
	-36:               "CL_INVALID_COMMAND_QUEUE",
	-38:               "CL_INVALID_MEM_OBJECT",
	-57:               "CL_INVALID_EVENT_WAIT_LIST",
	-58:               "CL_INVALID_EVENT",
	-59:               "CL_INVALID_OPERATION",
	invalidBufferSize: "CL_INVALID_BUFFER_SIZE",
	platformNotFound:  "CL_PLATFORM_NOT_FOUND_KHR",
}

func (s status) Error() string {
	if name, ok := statusNames[s]; ok {
		return fmt.Sprintf("%s (%d)", name, int32(s))
	}
	return fmt.Sprintf("error %d", int32(s))
}

func (f *function) failure(s status) error {
	if s == 0 {
		return nil
	}
	return fmt.Errorf("%s: %w", f.name, s)
}

// shortage makes an allocation's error an ErrNoMemory if it is any of the ways in which OpenCL says that.
func shortage(err error) error {
	switch s, _ := errors.AsType[status](err); s {
	case allocationFailure, outOfResources, outOfHostMemory, invalidBufferSize:
		return fmt.Errorf("%w: %w", accel.ErrNoMemory, err)
	}
	return err
}
