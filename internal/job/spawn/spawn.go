// Package spawn is how a rank asks its launcher for more processes. Each request has a connection of its own to the
// launcher's Unix socket: the rank sends Commands, gets a Reply, and later says whether it has admitted the processes.
package spawn

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
)

// Reply is the launcher's answer. It has started all the processes, numbered from First, or else none.
type Reply struct {
	First   int
	Refusal string
}

// Conn is either end of a request.
type Conn struct {
	net.Conn
	encoder *gob.Encoder
	decoder *gob.Decoder
}

// NewConn takes over a connection.
func NewConn(c net.Conn) *Conn { return &Conn{c, gob.NewEncoder(c), gob.NewDecoder(c)} }

// Ask has the launcher at address start the commands, and returns the rank that it has given the first process.
// Unless there is an error, Conclude must follow.
func Ask(ctx context.Context, address string, commands []Command) (c *Conn, first int, err error) {
	socket, err := new(net.Dialer).DialContext(ctx, "unix", address)
	if err != nil {
		return nil, 0, fmt.Errorf("reach the launcher: %w", err)
	}
	c = NewConn(socket)
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	var reply Reply
	if err = c.encoder.Encode(commands); err == nil {
		err = c.decoder.Decode(&reply)
	}
	switch {
	case err != nil:
		err = fmt.Errorf("ask the launcher: %w", err)
	case reply.Refusal != "":
		err = errors.New(reply.Refusal)
	default:
		return c, reply.First, nil
	}
	_ = c.Close()
	return nil, 0, err
}

// Conclude ends the rank's request. The launcher kills the processes unless they were admitted.
func (c *Conn) Conclude(admitted bool) {
	_ = c.encoder.Encode(admitted) // without it, the launcher looks in etcd
	_ = c.Close()
}

// Request reads, at the launcher, what the rank wants.
func (c *Conn) Request() (commands []Command, err error) {
	err = c.decoder.Decode(&commands)
	return commands, err
}

// Answer sends the Reply, and waits for Conclude. An error means that the rank has died.
func (c *Conn) Answer(reply Reply) (admitted bool, err error) {
	if err = c.encoder.Encode(reply); err == nil {
		err = c.decoder.Decode(&admitted)
	}
	return admitted, err
}
