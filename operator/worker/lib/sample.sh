# shellcheck shell=bash
# The sample input of the warm-up and the benchmark.

SAMPLE=$ROOT/opt/provingfleet/c1.json

# Prints `MINER SECTOR`, which cuzk needs to verify its proof. The file names only the sector. Its
# replica id is a hash over both, so the miner is found by trying each, for each kind of 32 GiB
# proof. If none fits, the answer is 1000, for which lotus-bench makes its samples.
# shellcheck disable=SC2016
FIND_OWNER='
  my ($sector) = /"SectorNum"\s*:\s*(\d+)/ or die "the sample has no SectorNum\n";
  my $proof = decode_base64((/"Phase1Out"\s*:\s*"([^"]*)"/)[0]);
  my ($replica, $ticket, $data) = map {
    my @numbers = ($proof =~ /.*"$_"\s*:\s*\[([\d,\s]*)\]/s)[0] =~ /\d+/g;
    pack(@numbers == 4 ? "Q<*" : "C*", @numbers);
  } qw(replica_id ticket comm_d);
  my @rests = map { pack("Q>", $sector) . $ticket . $data . pack("Q< x24", $_) } 3, 8, 13;
  my $owner = 1000;
  MINER: for my $miner (length $replica ? 0 .. 5_000_000 : ()) {
    my ($left, $prover) = ($miner, "");
    for (; $left > 127; $left >>= 7) { $prover .= chr($left & 127 | 128) }
    $prover = pack("a32", $prover . chr($left));
    for (@rests) {
      next if substr(sha256($prover . $_), 0, 31) ne substr($replica, 0, 31);
      $owner = $miner;
      last MINER;
    }
  }
  print "$owner $sector\n"'

sample_owner() {
  perl -MDigest::SHA=sha256 -MMIME::Base64 -0777 -n -e "$FIND_OWNER" "$SAMPLE"
}
