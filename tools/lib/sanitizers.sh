# shellcheck shell=bash
# Runs a sandbox's servers under AddressSanitizer and UBSan.  Only weir is built with them.

source "$(dirname "${BASH_SOURCE[0]}")/sandbox.sh"

# Before the build.  The runtime must be the first library of a process, so a script loads it.
use_sanitizers() {
	local server=$sandbox/install$pg_bindir/postgres reports=$sandbox/run/sanitizer compiler runtime

	read -r compiler _ < <("$PG_CONFIG" --cc)
	runtime=$("$compiler" -print-file-name=libasan.so)
	[[ -f $runtime ]] || die "$compiler has no libasan.so"
	export COPT="-O1 -fsanitize=address,undefined -fno-omit-frame-pointer ${COPT-}"

	# This starts the runtime before all else.  Started from within p11-kit's newlocale(), it hangs.
	echo 'int first;' | "$compiler" -x c - -shared -fPIC -fsanitize=address -Wl,-z,initfirst -o "$server.so"

	# PostgreSQL leaves memory to the end of a process, and measures its stack by addresses.
	mv "$server" "$server.real"
	cat >"$server" <<-EOT
		#!/usr/bin/env bash
		export ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0:log_path='$reports'
		export UBSAN_OPTIONS=print_stacktrace=1:log_path='$reports'
		LD_PRELOAD='$runtime $server.so' exec -a '$server' '$server.real' "\$@"
	EOT
	chmod 755 "$server"
}

# Fails if there are any.  Beside AddressSanitizer, GCC's UBSan writes to the server's log instead.
print_sanitizer_reports() {
	local reports=("$sandbox"/run/sanitizer.*) status=0

	((${#reports[@]} == 0)) || { head -n 60 "${reports[@]}" && status=1; }
	! grep -rhE --include '*.log' -A 4 '\.[ch]:[0-9]+:[0-9]+: runtime error: ' "$sandbox/run" || status=1
	return "$status"
}
