# Prints a line for each thread of a core: its id, and the line of each frame that is on its stack.
set backtrace past-main on
python
for thread in gdb.selected_inferior().threads():
    thread.switch()
    frame, lines = gdb.newest_frame(), []
    while frame:
        if frame.type() != gdb.TAILCALL_FRAME:
            place = frame.find_sal()
            lines.append(f"{place.symtab.filename.split('/')[-1]}:{place.line}" if place.symtab and place.line else "?")
        frame = frame.older()
    print("TID", thread.ptid[1], *lines)
end
