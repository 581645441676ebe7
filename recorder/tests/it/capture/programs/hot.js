function hotLeaf(rounds) {
  let x = 1;
  for (let i = 0; i < rounds; i++) x = (x * 31 + i) | 0;
  return x;
}

while (process.cpuUsage().user < 1e6) hotLeaf(3e6);
