#!/bin/sh
base=$2
shift 2
cat "$@" >>"$base"
