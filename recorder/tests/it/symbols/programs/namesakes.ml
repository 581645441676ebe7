let[@inline never] sum n =
  let rec loop i total = if i = 0 then total else loop (i - 1) (total + i) in
  loop n 0

let[@inline never] product n =
  let rec loop i total = if i = 0 then total else loop (i - 1) (total * i) in
  loop n 1

let () = print_int (sum 3 + product 3)
