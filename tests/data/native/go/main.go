package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
)

func wide()

func recovers() (recovered bool) {
	defer func() { recovered = recover() != nil }()
	var nowhere *int
	return *nowhere == 0
}

func main() {
	sums := make(chan [32]byte)
	for i := 0; i < 8; i++ {
		go func() { sums <- sha256.Sum256(make([]byte, 1<<20)) }()
	}
	for i := 0; i < 8; i++ {
		fmt.Printf("%x\n", <-sums)
	}
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo")
	fmt.Println("avx2", strings.Contains(string(cpuinfo), "avx2"), recovers())
	if len(os.Args) > 1 {
		wide()
	}
}
