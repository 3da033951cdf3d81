// Spends CPU time on each side of every change of stacks that Go makes. Each operand names a part to run for 150 ms.
package main

/*
#include "native.h"
*/
import "C"

import (
	"os"
	"runtime"
	"time"
)

type node struct{ left, right *node }

var (
	total int
	kept  *node
)

func scramble(x int) int {
	return x*31 ^ x>>3 // inlined
}

//go:noinline
func spin() {
	x := total
	for i := 0; i < 1000000; i++ {
		x = scramble(x) + i // inlining
	}
	total = x
}

func tree(depth int) *node {
	if depth == 0 {
		return &node{}
	}
	return &node{tree(depth - 1), tree(depth - 1)}
}

func collect() {
	kept = tree(14)
	runtime.GC()
}

func clock() {
	for i := 0; i < 10000; i++ {
		total += time.Now().Nanosecond()
	}
}

//go:noinline
func descend(depth int) int {
	var room [32]int
	room[depth%32] = depth
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + room[total&31]
}

func grow() {
	done := make(chan int)
	go func() { done <- descend(100) }()
	<-done
}

func callC() { C.native_spin() }

//export calledBack
func calledBack() {
	total += descend(2000) // moves the stack under the call of C
	spin()
	callC()
}

func callBack() {
	done := make(chan bool)
	go func() {
		C.native_call_back()
		done <- true
	}()
	<-done
}

func thread() { C.native_thread() }

func nap() { C.native_nap() }

func allocate() { C.native_allocate() }

func main() {
	parts := map[string]func(){"spin": spin, "collect": collect, "clock": clock, "grow": grow, "callC": callC,
		"callBack": callBack, "thread": thread, "nap": nap}
	for _, name := range os.Args[1:] {
		if name == "allocate" {
			allocate()
			continue
		}
		for end := C.native_cpu_ms() + 150; C.native_cpu_ms() < end; {
			parts[name]()
		}
	}
}
