package shortage

import (
	"errors"
	"net"
	"os"
	"syscall"
	"testing"
)

func TestOnlyThisProcessesOwnLacksAreShortages(t *testing.T) {
	dial := func(from net.IP, errno syscall.Errno) error {
		err := &net.OpError{Op: "dial", Net: "tcp", Addr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 9}, Err: os.NewSyscallError("connect", errno)}
		if from != nil {
			err.Source = &net.TCPAddr{IP: from}
		}
		return err
	}
	for name, tc := range map[string]struct {
		err   error
		short bool
	}{
		"success":               {nil, false},
		"refused":               {dial(nil, syscall.ECONNREFUSED), false},
		"no descriptor":         {dial(nil, syscall.EMFILE), true},
		"no memory on one rail": {errors.Join(dial(nil, syscall.ENETUNREACH), dial(nil, syscall.ENOBUFS)), true},
		"no port":               {errors.Join(dial(nil, syscall.ECONNREFUSED), dial(nil, syscall.EADDRNOTAVAIL)), true},
		"a lost source address": {dial(net.IPv4(203, 0, 113, 77), syscall.EADDRNOTAVAIL), false},
	} {
		if cause := Cause(tc.err); (cause != nil) != tc.short {
			t.Errorf("%s: got %v", name, cause)
		}
	}
}
