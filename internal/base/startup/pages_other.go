//go:build !linux

package startup

func preferHugePages([]byte) {}
