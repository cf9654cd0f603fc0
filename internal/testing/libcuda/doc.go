// Package libcuda tests the CUDA driver on a machine with no GPU. Its testdata is a stand-in for libcuda.so.1, which
// follows NVIDIA's cuda.h and PTX manual, interprets the kernels, and aborts a process that breaks one of their rules.
//
//	go test -tags slow ./internal/testing/libcuda
//
// It shows nothing of speed, of NVIDIA's compiler, or of what NVIDIA's driver does beyond its documents.
package libcuda
