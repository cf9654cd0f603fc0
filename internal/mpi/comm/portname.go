package comm

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/muster-ft/muster/internal/base/fault"
)

// portName is what a port's name says.
type portName struct {
	Run    [16]byte
	Serial uint64
	Owner  uint32
}

const portScheme = "muster:"

var errOtherJob = fmt.Errorf("%w: it belongs to another job, and only the processes of one job can connect", fault.ErrPort)

// SetRun gives the id of the job's run. A job that stands alone has none.
func (t *Table) SetRun(id [16]byte) { t.run = id }

func (t *Table) runID() [16]byte {
	if t.run == [16]byte{} {
		_, _ = rand.Read(t.run[:]) // never fails
	}
	return t.run
}

func (t *Table) newPortName() portName { return portName{t.runID(), t.nonce(), uint32(t.member)} }

// String has a checksum, since a client would wait for ever to hear of an owner that a damaged name had made up.
func (p portName) String() string {
	b, _ := binary.Append(nil, binary.LittleEndian, p) // it has a fixed size
	return portScheme + base64.RawURLEncoding.EncodeToString(binary.LittleEndian.AppendUint32(b, crc32.ChecksumIEEE(b)))
}

func (t *Table) readPortName(text string) (p portName, err error) {
	b, _ := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(text, portScheme))
	_, _ = binary.Decode(b, binary.LittleEndian, &p) // the comparison finds both errors
	switch {
	case p.String() != text:
		return p, fmt.Errorf("%w: %q is not a name that Muster has given to one", fault.ErrPort, text)
	case p.Run != t.runID():
		return p, errOtherJob
	}
	return p, nil
}
