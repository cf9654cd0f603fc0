//go:build linux

package main

// #include "core.h"
import "C"

import "github.com/muster-ft/muster/internal/mpi/comm"

//export core_port_open
func core_port_open(port *C.char, size C.int) {
	enter()
	defer leave()
	giveText(self.Table().OpenPort(), port, size)
}

//export core_port_close
func core_port_close(port *C.char) C.int {
	enter()
	defer leave()
	return code(self.Table().ClosePort(C.GoString(port)))
}

//export core_comm_accept
func core_comm_accept(id, root C.int, port *C.char, made *C.struct_core_comm) C.int {
	return create(made, func() (*comm.Comm, error) { return commOf(id).Accept(int(root), C.GoString(port)) })
}

//export core_comm_dial
func core_comm_dial(id, root C.int, port *C.char, made *C.struct_core_comm) C.int {
	return create(made, func() (*comm.Comm, error) { return commOf(id).Dial(int(root), C.GoString(port)) })
}

//export core_join_name
func core_join_name(name *C.char, size C.int) {
	enter()
	defer leave()
	giveText(self.Table().JoinName(), name, size)
}

//export core_comm_join
func core_comm_join(own, other *C.char, made *C.struct_core_comm) C.int {
	return create(made, func() (*comm.Comm, error) { return self.Table().Join(C.GoString(own), C.GoString(other)) })
}

//export core_name_publish
func core_name_publish(service, port *C.char) C.int {
	enter()
	defer leave()
	return code(member.Publish(forever, C.GoString(service), C.GoString(port)))
}

//export core_name_unpublish
func core_name_unpublish(service, port *C.char) C.int {
	enter()
	defer leave()
	return code(member.Unpublish(forever, C.GoString(service), C.GoString(port)))
}

//export core_name_lookup
func core_name_lookup(service, port *C.char, size C.int) C.int {
	enter()
	defer leave()
	found, err := member.Lookup(forever, C.GoString(service))
	if err == nil {
		giveText(found, port, size)
	}
	return code(err)
}
