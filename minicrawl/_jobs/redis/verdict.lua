-- Note how the job has ended, unless it has been deleted or taken up again since.
local id, finished = unpack(plain('HMGET', 'job', 'id', 'finished'))
if id == ARGV[2] and finished then
  if ARGV[3] == 'bad' then
    plain('HSET', 'job', 'bad verdict', 1)
  end
  plain('HDEL', 'job', 'unjudged')
end
return 0
