#include "provider/abi/batch.h"

#include "provider/abi/enter.h"

namespace p11emu::entry {
namespace {

OperationKind kind_of(CK_ULONG kind) {
  switch (kind) {
    case P11EMU_BATCH_ENCRYPT:
    case P11EMU_BATCH_ENCRYPT_THEN_MAC:
      return OperationKind::kEncrypt;
    case P11EMU_BATCH_DECRYPT:
      return OperationKind::kDecrypt;
    case P11EMU_BATCH_DIGEST:
      return OperationKind::kDigest;
    case P11EMU_BATCH_SIGN:
      return OperationKind::kSign;
    default:
      throw BadArgument{};
  }
}

Pieces pieces(const P11EMU_BUFFER* buffers, CK_ULONG count) {
  const Pieces all = array(buffers, count);
  std::size_t size = 0;
  for (const P11EMU_BUFFER& piece : all) {
    size += array(piece.data, piece.length).size();
    if (size > PTRDIFF_MAX) {
      throw BadArgument{};
    }
  }
  return all;
}

BatchedOperation checked(const P11EMU_OPERATION& raw) {
  try {
    const OperationKind kind = kind_of(raw.kind);
    BatchedOperation operation{{kind, mechanism(&raw.mechanism),
                                kind == OperationKind::kDigest ? CK_INVALID_HANDLE : raw.key},
                               pieces(raw.input, raw.input_count),
                               pieces(raw.output, raw.output_count)};
    if (raw.kind == P11EMU_BATCH_ENCRYPT_THEN_MAC) {
      operation.mac = {OperationKind::kSign, mechanism(&raw.mac_mechanism), raw.mac_key};
      operation.header = array(raw.header.data, raw.header.length);
    }
    return operation;
  } catch (const BadArgument& bad) {
    return {.is_malformed = true, .result = bad.code};
  }
}

}  // namespace

CK_RV submit_batch(CK_SESSION_HANDLE session, P11EMU_OPERATION* operations, CK_ULONG count) {
  const bool is_array =
      count <= P11EMU_BATCH_MOST_OPERATIONS && (operations != nullptr || count == 0);
  const std::span given(operations, is_array ? count : 0);
  std::vector<BatchedOperation> batch;
  const CK_RV result = enter({Function::C_SubmitBatch, session}, [&] {
    if (!is_array) {
      throw BadArgument{};
    }
    batch.reserve(given.size());
    std::ranges::transform(given, std::back_inserter(batch), checked);
    return args::Batch{batch};
  });
  for (std::size_t index = 0; index < given.size(); ++index) {
    given[index].result = result == CKR_OK ? batch[index].result.code() : result;
    given[index].output_length = result == CKR_OK ? batch[index].output_size : 0;
  }
  return result;
}

}  // namespace p11emu::entry
